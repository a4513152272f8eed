//! A file's bytes as text, however it was saved.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::error::{Error, Result};
use crate::path::KeyPath;
use crate::read::{Document, Format, Reader, SyntaxError, parse};

/// How text is stored as bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// UTF-8, which every host expects.
    Utf8,
    /// UTF-8 after a byte order mark.
    Utf8Bom,
    /// UTF-16, as Windows PowerShell writes it.
    Utf16 {
        /// The high byte comes first.
        big_endian: bool,
        /// A byte order mark comes first.
        bom: bool,
    },
}

/// The decoded text of a config file.
#[derive(Clone, Debug)]
pub struct Source {
    /// The file, as the caller named it.
    pub path: PathBuf,
    /// The text, without a byte order mark.
    pub text: String,
    /// How it was stored.
    pub encoding: Encoding,
    /// Its syntax, going by the file's name, else by its content.
    pub format: Format,
    /// Some bytes are not UTF-8, and the text has a character from [`RAW_BYTES`] for each.
    has_raw_bytes: bool,
    landmarks: OnceLock<Vec<Landmark>>,
}

/// Bash takes any bytes. In a script, each that is not UTF-8 is kept as the private character this far above it.
const RAW_BYTES: u32 = 0x10_fe00;

fn raw_byte(stand_in: char) -> Option<u8> {
    u8::try_from(u32::from(stand_in).checked_sub(RAW_BYTES)?).ok()
}

/// The text of a script that is not all UTF-8, if its bytes can be written back as they are.
fn with_raw_bytes(path: &Path, bytes: &[u8]) -> Option<String> {
    let ending = path.extension().and_then(|ending| ending.to_str());
    let is_script =
        bytes.starts_with(b"#!/") || matches!(ending, Some("sh" | "bash" | "slurm" | "sbatch" | "pbs"));
    if !is_script {
        return None;
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        if chunk.valid().chars().any(|letter| raw_byte(letter).is_some()) {
            return None;
        }
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(|byte| char::from_u32(RAW_BYTES + u32::from(*byte))));
    }
    Some(text)
}

/// A known position. There is one every [`LANDMARK_BYTES`], so that many findings on one long line stay cheap.
#[derive(Clone, Copy, Debug)]
struct Landmark {
    line: usize,
    column: usize,
}

const LANDMARK_BYTES: usize = 256;

impl Source {
    /// Decodes the bytes of a file.
    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Self> {
        let refuse = |cause: &str, position| Error::config("", cause).in_file(path, Some(position));
        let (encoding, body) = match bytes {
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
                return Err(refuse("the file is in UTF-32; save it as UTF-8", (1, 1)));
            }
            [0xef, 0xbb, 0xbf, body @ ..] => (Encoding::Utf8Bom, body),
            [0xff, 0xfe, body @ ..] => (Encoding::Utf16 { big_endian: false, bom: true }, body),
            [0xfe, 0xff, body @ ..] => (Encoding::Utf16 { big_endian: true, bom: true }, body),
            [1..=127, 0, 1..=127, 0, ..] => (Encoding::Utf16 { big_endian: false, bom: false }, bytes),
            [0, 1..=127, 0, 1..=127, ..] => (Encoding::Utf16 { big_endian: true, bom: false }, bytes),
            _ => (Encoding::Utf8, bytes),
        };
        let binary = || refuse("this is a binary file, not a config", (1, 1));
        let mut has_raw_bytes = false;
        let text = match encoding {
            Encoding::Utf16 { big_endian, .. } => {
                let (pairs, odd_byte) = body.as_chunks::<2>();
                let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
                let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
                let text = String::from_utf16(&units).ok().filter(|_| odd_byte.is_empty());
                text.ok_or_else(|| {
                    refuse("the file starts as UTF-16 but is cut short or is not text", (1, 1))
                })?
            }
            _ if body.contains(&0) => return Err(binary()),
            _ => String::from_utf8(body.to_vec()).or_else(|error| {
                if let Some(text) = with_raw_bytes(path, body) {
                    has_raw_bytes = true;
                    return Ok(text);
                }
                let at = error.utf8_error().valid_up_to();
                let cause = format!("byte 0x{:02x} is not UTF-8 text; save the file as UTF-8", body[at]);
                let Landmark { line, column } = Landmark { line: 1, column: 1 }.after(body, 0..at);
                Err(refuse(&cause, (line, column)))
            })?,
        };
        if text.contains('\0') {
            return Err(binary());
        }
        Ok(Self {
            path: path.to_owned(),
            format: format_of(path, &text),
            text,
            encoding,
            has_raw_bytes,
            landmarks: OnceLock::new(),
        })
    }

    /// The same file with other text.
    pub fn with_text(&self, text: String) -> Self {
        Self { path: self.path.clone(), text, landmarks: OnceLock::new(), ..*self }
    }

    /// The text as bytes in the file's encoding.
    pub fn to_bytes(&self) -> Vec<u8> {
        match self.encoding {
            Encoding::Utf8 => self.utf8_bytes(),
            Encoding::Utf8Bom => ["\u{feff}".as_bytes(), &self.utf8_bytes()].concat(),
            Encoding::Utf16 { big_endian, bom } => {
                let units = bom.then_some(0xfeff).into_iter().chain(self.text.encode_utf16());
                units.flat_map(if big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect()
            }
        }
    }

    fn utf8_bytes(&self) -> Vec<u8> {
        if !self.has_raw_bytes {
            return self.text.clone().into_bytes();
        }
        let mut bytes = Vec::with_capacity(self.text.len());
        for letter in self.text.chars() {
            match raw_byte(letter) {
                Some(byte) => bytes.push(byte),
                None => bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        bytes
    }

    /// The reader that gives what the author meant.
    pub fn meant_reader(&self) -> Reader {
        if self.format == Format::Json { Reader::MeantJson } else { Reader::MeantYaml }
    }

    /// Parses the text as its author meant it. An empty file and a key with two values are refused.
    pub fn load(&self) -> Result<Document> {
        let document = parse(&self.text, self.meant_reader()).map_err(|error| self.syntax_error(&error))?;
        if document.blank {
            return Err(self.error_at(0, &KeyPath::root(), "the file is empty, or holds only comments"));
        }
        let differs = |path: &KeyPath, earlier| document.config.find(path.steps()) != Some(earlier);
        if let Some(twice) =
            document.duplicates.iter().find(|twice| differs(&twice.path, &twice.earlier.node.value))
        {
            let (line, _) = self.position(twice.earlier.key_span.start);
            let cause = format!("the key is also set on line {line}, to another value; keep one");
            return Err(self.error_at(twice.later.start, &twice.path, &cause));
        }
        Ok(document)
    }

    /// A syntax error as an error that names this file and the line.
    pub fn syntax_error(&self, error: &SyntaxError) -> Error {
        self.error_at(error.offset, &error.path, &error.cause)
    }

    /// An error at a byte of this file.
    pub fn error_at(&self, offset: usize, key: &KeyPath, cause: &str) -> Error {
        Error::config(key, cause).in_file(&self.path, Some(self.position(offset)))
    }

    /// The line and column of a byte, both from 1. Columns count characters.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let bytes = self.text.as_bytes();
        let landmarks = self.landmarks.get_or_init(|| {
            let mut all = vec![Landmark { line: 1, column: 1 }];
            for block in 0..bytes.len() / LANDMARK_BYTES {
                all.push(all[block].after(bytes, block * LANDMARK_BYTES..(block + 1) * LANDMARK_BYTES));
            }
            all
        });
        let offset = offset.min(bytes.len());
        let block = offset / LANDMARK_BYTES;
        let Landmark { line, column } = landmarks[block].after(bytes, block * LANDMARK_BYTES..offset);
        (line, column)
    }
}

impl Landmark {
    fn after(mut self, bytes: &[u8], range: std::ops::Range<usize>) -> Self {
        for at in range {
            match bytes[at] {
                b'\r' if bytes.get(at + 1) == Some(&b'\n') => {}
                b'\n' | b'\r' => self = Self { line: self.line + 1, column: 1 },
                0x80..0xc0 => {}
                _ => self.column += 1,
            }
        }
        self
    }
}

fn format_of(path: &Path, text: &str) -> Format {
    let ending = path.extension().map(|ending| ending.to_string_lossy().to_ascii_lowercase());
    match ending.as_deref() {
        Some("yaml" | "yml") => Format::Yaml,
        Some("json" | "hjson" | "jsonc" | "json5") => Format::Json,
        _ => {
            let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
            if first.is_none_or(|line| line.starts_with(['{', '[', '/', '"'])) {
                Format::Json
            } else {
                Format::Yaml
            }
        }
    }
}
