//! One parser for Hjson and for strict JSON, its subset, with the place of every key and value.

use super::{Document, Duplicate, Member, Node, Reader, SyntaxError, pasted, yaml_scalar};
use crate::limits::{self, Size};
use crate::path::KeyPath;
use crate::text::brief;
use crate::value::{Text, Value};

type Parsed<T> = Result<T, SyntaxError>;

/// Python's `hjson` turns a whole float below this size into an integer.
const HJSON_WHOLE_BELOW: f64 = 1e10;

pub(super) fn parse(text: &str, reader: Reader) -> Parsed<Document> {
    let mut parser =
        Parser { text, at: 0, reader, path: KeyPath::root(), duplicates: Vec::new(), size: Size::default() };
    let root = match parser.skip_space()? {
        None if parser.strict() => return Err(parser.error("the file is empty")),
        None => return Ok(Document::blank()),
        Some(b'{' | b'[') => parser.value(true)?,
        Some(_) if parser.strict() => return Err(parser.error("expected `{` at the start")),
        Some(_) => parser.map(false)?,
    };
    if parser.skip_space()?.is_some() {
        return Err(parser.error("there is more text after the closing brace"));
    }
    Document::new(root, parser.duplicates)
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    reader: Reader,
    path: KeyPath,
    duplicates: Vec<Duplicate>,
    size: Size,
}

impl<'a> Parser<'a> {
    fn strict(&self) -> bool {
        self.reader == Reader::StrictJson
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn error(&self, cause: impl Into<String>) -> SyntaxError {
        self.error_at(self.at, cause)
    }

    fn error_at(&self, offset: usize, cause: impl Into<String>) -> SyntaxError {
        SyntaxError { offset, path: self.path.clone(), cause: cause.into(), unsupported: false }
    }

    fn unsupported(&self, offset: usize, cause: impl Into<String>) -> SyntaxError {
        SyntaxError { unsupported: true, ..self.error_at(offset, cause) }
    }

    fn cut_short(&self, missing: &str) -> SyntaxError {
        self.error_at(
            self.text.trim_end().len(),
            format!("the file ends before {missing}; it may be cut short"),
        )
    }

    fn line(&self) -> &'a str {
        let rest = self.rest();
        &rest[..rest.find(['\n', '\r']).unwrap_or(rest.len())]
    }

    /// Skips space and comments, and returns the byte after them.
    fn skip_space(&mut self) -> Parsed<Option<u8>> {
        loop {
            match self.rest().as_bytes() {
                [b' ' | b'\t' | b'\n' | b'\r', ..] => self.at += 1,
                [b'#', ..] | [b'/', b'/' | b'*', ..] if self.strict() => {
                    return Err(SyntaxError { path: KeyPath::root(), ..self.error("JSON has no comments") });
                }
                [b'#', ..] | [b'/', b'/', ..] => self.at += self.line().len(),
                [b'/', b'*', ..] => match self.rest()[2..].find("*/") {
                    Some(length) => self.at += length + 4,
                    None => return Err(self.error("this comment is never closed with `*/`")),
                },
                _ => return Ok(self.peek()),
            }
        }
    }

    /// `json_style` is false after a key without quotes, where a bare word is meant as text.
    fn value(&mut self, json_style: bool) -> Parsed<Node> {
        let start = self.at;
        self.size.add(1, 0).map_err(|cause| self.unsupported(start, cause))?;
        let value = match self.peek() {
            None => return Err(self.cut_short("a value")),
            Some(b'{' | b'[') if self.path.steps().len() >= limits::DEPTH => {
                return Err(self.unsupported(start, limits::too_deep()));
            }
            Some(b'{') => return self.map(true),
            Some(b'[') => return self.list(),
            Some(b'\'') if self.strict() => return Err(self.error("JSON text needs double quotes")),
            Some(b'\'') if self.rest().starts_with("'''") => self.multiline()?.into(),
            Some(b'"' | b'\'') => self.quoted()?.into(),
            Some(mark @ (b'}' | b']' | b',' | b':')) => {
                return Err(self.error(format!("expected a value, found `{}`", char::from(mark))));
            }
            Some(_) => self.bare(json_style)?,
        };
        Ok(Node::leaf(start..self.at, value))
    }

    fn map(&mut self, braced: bool) -> Parsed<Node> {
        let start = self.at;
        self.at += usize::from(braced);
        let closer = braced.then_some(b'}');
        let mut members = Vec::new();
        while self.skip_space()? != closer {
            let key_start = self.at;
            let quoted = matches!(self.peek(), Some(b'"' | b'\''));
            let key = self.key()?;
            let key_span = key_start..self.at;
            self.path.push(key.clone());
            match self.skip_space()? {
                Some(b':') => self.at += 1,
                Some(_) => return Err(self.error("expected `:` after the key")),
                None => return Err(self.cut_short("the key's value")),
            }
            self.skip_space()?;
            members.push(Member { key, key_span, node: self.value(quoted)?, inherited: false });
            self.separator(closer)?;
            self.path.pop();
        }
        self.at += usize::from(braced);
        Ok(Node::map(start..self.at, members, &self.path, &mut self.duplicates))
    }

    fn list(&mut self) -> Parsed<Node> {
        let start = self.at;
        self.at += 1;
        let mut items = Vec::new();
        while self.skip_space()? != Some(b']') {
            self.path.push(items.len().to_string());
            items.push(self.value(false)?);
            self.separator(Some(b']'))?;
            self.path.pop();
        }
        self.at += 1;
        Ok(Node::list(start..self.at, items))
    }

    /// Passes the comma after a value. Hjson needs none, and allows one before the closing bracket.
    fn separator(&mut self, closer: Option<u8>) -> Parsed<()> {
        let value_end = self.at;
        match self.skip_space()? {
            Some(b',') => {
                let comma = self.at;
                self.at += 1;
                if self.strict() && self.skip_space()? == closer {
                    return Err(self.error_at(comma, "JSON allows no comma after the last entry"));
                }
            }
            next @ Some(_) if self.strict() && next != closer => {
                return Err(
                    self.error_at(value_end, "expected a comma or a closing bracket after this value")
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn key(&mut self) -> Parsed<Text> {
        match self.peek() {
            None => return Err(self.cut_short("its closing brace")),
            Some(b'"') => return self.quoted(),
            Some(_) if self.strict() => return Err(self.error("expected a key in double quotes")),
            Some(b'\'') => return self.quoted(),
            Some(_) => self.refuse_lookalike()?,
        }
        let rest = self.rest();
        let Some(end) = rest.find([':', '{', '}', '[', ']', ',']) else {
            return Err(self.error("expected a key followed by `:`"));
        };
        let spaces = [' ', '\t', '\n', '\r'];
        let name = rest[..end].trim_end_matches(spaces);
        if name.is_empty() || !rest[end..].starts_with(':') {
            return Err(self.error(format!("expected a key, found `{}`", brief(&rest[..=end]))));
        }
        if name.contains(spaces) {
            return Err(self.error("a key with a space in it needs quotes"));
        }
        self.at += name.len();
        Ok(if name.len() < end { name.trim_end_matches(is_python_space) } else { name }.into())
    }

    /// Hjson would take a pasted space or quote as the start of a word, which nobody means.
    fn refuse_lookalike(&self) -> Parsed<()> {
        match self.rest().chars().next().and_then(pasted::lookalike) {
            Some(found) if self.reader == Reader::MeantJson => {
                Err(self.unsupported(self.at, format!("this is {found}")))
            }
            _ => Ok(()),
        }
    }

    fn quoted(&mut self) -> Parsed<Text> {
        let start = self.at;
        let quote = char::from(self.text.as_bytes()[start]);
        self.at += 1;
        let mut out = String::new();
        loop {
            let rest = self.rest();
            let Some(stop) = rest.find(|c| c == quote || c == '\\' || c < ' ') else {
                return Err(self.cut_short("the closing quote"));
            };
            out.push_str(&rest[..stop]);
            self.at += stop + 1;
            match rest.as_bytes()[stop] {
                b'\\' => out.push(self.escape()?),
                b'\n' | b'\r' => return Err(self.error_at(start, "this quote is not closed on its line")),
                ..b' ' => {
                    return Err(self.error_at(self.at - 1, "a control character in text must be escaped"));
                }
                _ => return Ok(out.into()),
            }
        }
    }

    fn escape(&mut self) -> Parsed<char> {
        let start = self.at - 1;
        let meaning = match self.peek() {
            None => return Err(self.cut_short("the closing quote")),
            Some(same @ (b'"' | b'\\' | b'/')) => char::from(same),
            Some(b'\'') if !self.strict() => '\'',
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            Some(b'u') => {
                self.at = start;
                let mut units = vec![self.code_unit()?];
                if (0xd800..0xdc00).contains(&units[0]) && self.rest().starts_with("\\u") {
                    units.push(self.code_unit()?);
                }
                let decoded = char::decode_utf16(units).next().and_then(Result::ok);
                return decoded
                    .ok_or_else(|| self.unsupported(start, "this escape is half of a surrogate pair"));
            }
            Some(_) => return Err(self.error_at(start, "unknown escape; write a backslash as `\\\\`")),
        };
        self.at += 1;
        Ok(meaning)
    }

    fn code_unit(&mut self) -> Parsed<u16> {
        let digits =
            self.rest().get(2..6).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let unit = digits.and_then(|digits| u16::from_str_radix(digits, 16).ok());
        let unit =
            unit.ok_or_else(|| self.error("`\\u` needs four hex digits; write a backslash as `\\\\`"))?;
        self.at += 6;
        Ok(unit)
    }

    /// Text between `'''`, less the indentation of the opening quotes.
    fn multiline(&mut self) -> Parsed<String> {
        let start = self.at;
        let Some(length) = self.rest()[3..].find("'''") else {
            return Err(self.cut_short("the closing `'''`"));
        };
        let body = self.text[start + 3..][..length].trim_start_matches([' ', '\t', '\r']);
        self.at += length + 6;
        let mut lines = body.split('\n');
        let mut out = lines.next().unwrap_or_default().to_owned();
        if body.contains('\n') {
            let indent = self.text[..start].chars().rev().take_while(|c| *c != '\n').count();
            for line in lines {
                let margin = line.bytes().take(indent).take_while(|byte| b" \t\r".contains(byte)).count();
                out.extend(["\n", &line[margin..]]);
            }
        }
        let out = out[usize::from(body.starts_with('\n'))..].replace('\r', "");
        Ok(out.strip_suffix('\n').unwrap_or(&out).to_owned())
    }

    /// A number or keyword up to the next punctuation, or else text up to the end of the line.
    fn bare(&mut self, json_style: bool) -> Parsed<Value> {
        let rest = self.rest();
        let ends_word = |at: &usize| match &rest.as_bytes()[*at..] {
            [b',' | b'}' | b']' | b'#' | b'\n' | b'\r', ..] | [b'/', b'/' | b'*', ..] => true,
            [b' ' | b'\t', ..] => self.strict(),
            _ => false,
        };
        let end = (0..rest.len()).find(ends_word).unwrap_or(rest.len());
        let word = rest[..end].trim_end_matches([' ', '\t']);
        if let Some(value) = self.literal(word, json_style || rest[end..].starts_with([',', ']', '}']))? {
            self.at += word.len();
            return Ok(value);
        }
        if self.strict() {
            return Err(self.error(match word {
                "True" | "False" => format!("JSON spells this `{}`", word.to_lowercase()),
                "None" => "JSON spells this `null`".to_owned(),
                _ => format!("`{}` is not a JSON value; text needs double quotes", brief(word)),
            }));
        }
        if json_style {
            self.refuse_lookalike()?;
        }
        if json_style && self.lacks_quotes(word, &rest[end..]) {
            self.at += word.len();
            return Ok(word.into());
        }
        let line = self.line();
        let text = line.trim_end_matches(is_python_space);
        self.at += line.trim_end_matches([' ', '\t']).len();
        Ok(text.trim_start_matches(is_python_space).into())
    }

    /// Whether `"key": word` is JSON with the quotes forgotten. Hjson would take the rest of the line too.
    fn lacks_quotes(&self, word: &str, after: &str) -> bool {
        let is_name = |text: &str| {
            !text.is_empty()
                && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte))
        };
        let ends_entry = match after.strip_prefix(',') {
            Some(next) => next
                .trim_start_matches([' ', '\t'])
                .bytes()
                .next()
                .is_none_or(|byte| b"\r\n\"'#/}".contains(&byte)),
            None => after.starts_with('}') || self.rest()[word.len()..].starts_with([' ', '\t']),
        };
        self.reader == Reader::MeantJson && is_name(self.path.name()) && is_name(word) && ends_entry
    }

    fn literal(&self, word: &str, json_style: bool) -> Parsed<Option<Value>> {
        let forgiving = json_style && self.reader == Reader::MeantJson;
        let non_finite = forgiving || self.strict();
        let keyword = if self.strict() { word } else { word.trim_end_matches(is_python_space) };
        Ok(Some(match keyword {
            "null" => Value::Null,
            "true" => true.into(),
            "false" => false.into(),
            "None" if forgiving => Value::Null,
            "True" if forgiving => true.into(),
            "False" if forgiving => false.into(),
            "Infinity" if non_finite => f64::INFINITY.into(),
            "-Infinity" if non_finite => f64::NEG_INFINITY.into(),
            "NaN" if non_finite => return Err(self.unsupported(self.at, "a config cannot hold NaN")),
            _ => {
                let is_padded = yaml_scalar::is_zero_padded(word);
                // Python's spellings `.5`, `1.` and `1_000` are numbers to their author.
                let python = || yaml_scalar::decimal(word).ok().flatten().filter(|_| forgiving && !is_padded);
                return Ok(self.number(word)?.or_else(python));
            }
        }))
    }

    fn number(&self, word: &str) -> Parsed<Option<Value>> {
        let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let (mantissa, exponent) = word.split_once(['e', 'E']).map_or((word, None), |(a, b)| (a, Some(b)));
        let (integer, fraction) = mantissa.split_once('.').map_or((mantissa, None), |(a, b)| (a, Some(b)));
        let integer = integer.strip_prefix('-').unwrap_or(integer);
        if !(digits(integer)
            && (integer == "0" || !integer.starts_with('0'))
            && fraction.is_none_or(digits)
            && exponent.is_none_or(|text| digits(text.strip_prefix(['+', '-']).unwrap_or(text))))
        {
            return Ok(None);
        }
        let too_large = || self.unsupported(self.at, format!("{} does not fit in 64 bits", brief(word)));
        if fraction.is_none() && exponent.is_none() {
            return word.parse().map(|number| Some(Value::Int(number))).map_err(|_| too_large());
        }
        let number = word.parse::<f64>().ok().filter(|number| number.is_finite()).ok_or_else(too_large)?;
        let to_integer =
            self.reader == Reader::Hjson && number.fract() == 0.0 && number.abs() < HJSON_WHOLE_BELOW;
        Ok(Some(if to_integer { Value::Int(number as i64) } else { Value::Float(number) }))
    }
}

/// What Python's `str.strip` removes.
fn is_python_space(c: char) -> bool {
    c.is_whitespace() || ('\u{1c}'..='\u{1f}').contains(&c)
}
