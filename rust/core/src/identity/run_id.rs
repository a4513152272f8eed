//! Ids of runs. docs/formats.md states the scheme.

use std::fmt;

use crate::error::{Error, Result};
use crate::identity::fingerprint::{Digest, digest, digest_of, encode, encode_text, hex};
use crate::libraries::deepspeed::{Settings, Target, effective, keys};
use crate::schema::KeyId;
use crate::text::brief;
use crate::value::{Map, Value};

/// The number that starts every run id made here.
pub const SCHEME: u32 = 1;

/// The id of a run's effective settings. It is shown as the scheme's number, `-` and 32 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RunId(pub Digest);

impl RunId {
    /// Reads an id's text.
    pub fn parse(text: &str) -> Result<Self> {
        let digits = text
            .strip_prefix("1-")
            .filter(|digits| digits.len() == 32 && digits.bytes().all(|b| b.is_ascii_hexdigit()));
        let number = digits.and_then(|digits| u128::from_str_radix(digits, 16).ok());
        let refusal = || Error::config("", format!("\"{}\" is not a run id of scheme {SCHEME}", brief(text)));
        number.map(|number| Self(number.to_be_bytes())).ok_or_else(refusal)
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}-{}", hex(&self.0))
    }
}

/// Refuses the number of a scheme that this version cannot compute.
pub fn require_scheme(scheme: i64) -> Result<()> {
    if scheme == i64::from(SCHEME) {
        return Ok(());
    }
    Err(Error::config(
        "scheme",
        format!("this version of trainconf has run id scheme {SCHEME} only, not {scheme}"),
    ))
}

/// The id of a run. `params` are the user's own hyperparameters.
pub fn run_id(config: &Map, target: Target, params: &Map) -> Result<RunId> {
    target.release.exactly()?;
    let settings = Settings::new(config, target);
    let mut scratch = Vec::with_capacity(1024);
    let parts = settings.id_parts().map(|members| settings.part_digest(&members, &mut scratch));
    let fixed = settings.fixed_digest(&mut scratch);
    Ok(combine_run_id(&settings, &[fixed, parts[0], parts[1], parts[2], digest_of(params)], &mut scratch))
}

/// The last step of [`run_id`]. The digests are the fixed one, those of the three parts, and that of the params.
pub fn combine_run_id(settings: &Settings, digests: &[Digest; 5], scratch: &mut Vec<u8>) -> RunId {
    scratch.clear();
    scratch.extend_from_slice(digests.as_flattened());
    encode(&Value::from(settings.world_size()), scratch);
    effective::batch(settings).iter().for_each(|number| encode(number, scratch));
    RunId(digest(scratch))
}

/// The id is hashed in parts so that a sweep hashes again only the part that changed.
impl Settings {
    /// The given entries of each part, as indices in the order that they are hashed: those under
    /// `zero_optimization`, those under `optimizer` or `scheduler`, and the rest.
    pub fn id_parts(&self) -> [Vec<usize>; 3] {
        let mut parts: [Vec<usize>; 3] = Default::default();
        for (index, entry) in self.entries().iter().enumerate() {
            let part = match self.top_level(entry.key.id) {
                keys::ZERO => 0,
                keys::OPTIMIZER | keys::SCHEDULER => 1,
                _ => 2,
            };
            parts[part].push(index);
        }
        parts.iter_mut().for_each(|part| part.sort_unstable_by_key(|index| self.entries()[*index].key.path));
        parts
    }

    /// The digest of one of [`Settings::id_parts`].
    pub fn part_digest(&self, members: &[usize], scratch: &mut Vec<u8>) -> Digest {
        scratch.clear();
        members.iter().for_each(|index| self.encode_entry(*index, scratch));
        digest(scratch)
    }

    /// Appends what a given entry adds to its part, which may be nothing.
    pub fn encode_entry(&self, index: usize, out: &mut Vec<u8>) {
        let entry = &self.entries()[index];
        if let Some(value) = effective::entry(self, entry) {
            encode_text(entry.key.path, out);
            encode(&value, out);
        }
    }

    /// The digest of the release, the host and the keys that DeepSpeed does not read.
    pub fn fixed_digest(&self, scratch: &mut Vec<u8>) -> Digest {
        scratch.clear();
        encode_text(&self.schema.version.to_string(), scratch);
        encode_text(self.host().name(), scratch);
        let mut unknown_keys: Vec<_> = effective::unknown_keys(self).collect();
        unknown_keys.sort_unstable_by_key(|unknown| (unknown.section.path, &unknown.name));
        for unknown in unknown_keys {
            encode_text(unknown.section.path, scratch);
            encode_text(&unknown.name, scratch);
            encode(&unknown.value, scratch);
        }
        digest(scratch)
    }

    fn top_level(&self, id: KeyId) -> KeyId {
        let parent = self.schema.key(id).parent;
        if parent == keys::ROOT { id } else { self.top_level(parent) }
    }
}
