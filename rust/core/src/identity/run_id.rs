//! Ids of runs. docs/formats.md states the scheme.

use std::fmt;

use super::IdSettings;
use super::fingerprint::{Digest, digest_of};
use crate::error::{Error, Result};
use crate::libraries::deepspeed::Target;
use crate::text::brief;
use crate::value::Map;

/// The scheme that the id of every DeepSpeed config is made from. Scheme 2 only corrects a few of those ids.
pub const SCHEME: u32 = 1;

/// The id of a run's effective settings. It is shown as the scheme's number, `-` and 32 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RunId {
    /// 1 or 2.
    pub scheme: u8,
    pub digest: Digest,
}

impl RunId {
    /// Reads an id's text.
    pub fn parse(text: &str) -> Result<Self> {
        let mut digest = Digest::default();
        match text.as_bytes() {
            [scheme @ (b'1' | b'2'), b'-', digits @ ..]
                if digits.len() == 32 && base16ct::mixed::decode(digits, &mut digest).is_ok() =>
            {
                Ok(Self { scheme: scheme - b'0', digest })
            }
            _ => Err(Error::config("", format!("\"{}\" is not a run id of scheme 1 or 2", brief(text)))),
        }
    }

    /// Whether text has the form of a run id, of this scheme or of any other.
    pub fn is_spelt_by(text: &str) -> bool {
        text.split_once('-').is_some_and(|(scheme, digits)| {
            !scheme.is_empty()
                && scheme.bytes().all(|byte| byte.is_ascii_digit())
                && digits.len() == 32
                && digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        })
    }

    /// Lends the id's text without allocating, which counts in a list of a million.
    pub fn with_text<T>(self, using: impl FnOnce(&str) -> T) -> T {
        let mut text = [b'-'; 34];
        text[0] = b'0' + self.scheme;
        base16ct::lower::encode(&self.digest, &mut text[2..]).expect("16 bytes are 32 digits");
        using(str::from_utf8(&text).expect("digits are text"))
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_text(|text| f.write_str(text))
    }
}

/// The id of a run. `params` are the user's own hyperparameters.
pub fn run_id(config: &Map, target: Target, params: &Map) -> Result<RunId> {
    let settings = IdSettings::new(config, &target)?;
    Ok(uncorrected(&settings, params).corrected(settings.corrections()))
}

/// The id that scheme 1 gives a run, even if it gives the same to one that behaves differently.
pub fn first_run_id(config: &Map, target: Target, params: &Map) -> Result<RunId> {
    Ok(uncorrected(&IdSettings::new(config, &target)?, params))
}

fn uncorrected(settings: &IdSettings, params: &Map) -> RunId {
    let mut scratch = Vec::with_capacity(1024);
    let [zero, optimizer, rest] = [0, 1, 2].map(|part| settings.part_digest(part, &mut scratch));
    let digests = [settings.fixed_digest(&mut scratch), zero, optimizer, rest, digest_of(params)];
    settings.id_from(&digests, &mut scratch)
}
