//! Run id scheme 1, as docs/formats.md states it. **Nothing in this folder may change an id.**
//!
//! The scheme has its own facts (data/run_id_1/) and its own copy of the logic that decides what counts, so the
//! checker's can be corrected freely. It shares only the binder, the conversion of values and the batch equation
//! with the checker; tests/released/ pins the ids that those give for every key.

mod bind;
mod counted;
pub(super) mod keys;

use self::bind::IdContext;
use super::RunId;
use super::fingerprint::{Digest, digest, encode, encode_text};
use crate::error::Result;
use crate::libraries::deepspeed::{Host, Target};
use crate::schema::{KeyId, Library, Release, Schema, Settings};
use crate::value::{Map, Value};

static FACTS: Library = Library::new(
    "deepspeed",
    "DeepSpeed",
    [include_str!("../../../data/run_id_1/facts.json"), "{}"],
    keys::NAMED,
);

/// The digests that an id is made from: [`IdSettings::fixed_digest`], one for each part, and that of the params.
pub type IdDigests = [Digest; 5];

/// A config bound to the frozen facts. Ids are computed from nothing else.
///
/// The settings are hashed in three parts, so that a sweep hashes again only the part that changed: those under
/// `zero_optimization`, those under `optimizer` or `scheduler`, and the rest.
#[derive(Clone, Debug)]
pub struct IdSettings {
    bound: Settings<IdContext>,
    /// The entries of each part, as indices in the order that they are hashed.
    parts: [Vec<usize>; 3],
}

impl IdSettings {
    /// Fails for a release that has no ids. What the target knows of the script does not count.
    pub fn new(config: &Map, target: &Target) -> Result<Self> {
        let context = IdContext { host: target.host, world_size: target.world_size, by_path: target.by_path };
        let bound = bind::bind(config, frozen_schema(target.release)?, context);
        let mut parts: [Vec<usize>; 3] = Default::default();
        for (index, entry) in bound.entries().iter().enumerate() {
            let part = match top_level(bound.schema, entry.key.id) {
                keys::ZERO => 0,
                keys::OPTIMIZER | keys::SCHEDULER => 1,
                _ => 2,
            };
            parts[part].push(index);
        }
        parts.iter_mut().for_each(|part| part.sort_unstable_by_key(|index| bound.entries()[*index].key.path));
        Ok(Self { bound, parts })
    }

    /// The digest of the release, the host and the keys that DeepSpeed does not read, which a script may read.
    pub fn fixed_digest(&self, scratch: &mut Vec<u8>) -> Digest {
        scratch.clear();
        encode_text(&self.bound.schema.version.to_string(), scratch);
        let host = match self.bound.fixed_context().host {
            Host::DeepSpeed => "deepspeed",
            Host::Transformers => "transformers",
            Host::Accelerate => "accelerate",
        };
        encode_text(host, scratch);
        let mut unknown_keys: Vec<_> = self.bound.unknown_keys().iter().collect();
        unknown_keys.sort_unstable_by_key(|unknown| (unknown.section.path, &unknown.name));
        for unknown in unknown_keys {
            let (section, name) = (unknown.section, &unknown.name);
            let is_comment = name.starts_with('_') && !section.section.strict && !section.section.open
                || *name == "$schema" && section.id == keys::ROOT;
            if !is_comment {
                encode_text(section.path, scratch);
                encode_text(name, scratch);
                encode(&unknown.value, scratch);
            }
        }
        digest(scratch)
    }

    /// The digest of part 0, 1 or 2.
    pub fn part_digest(&self, part: usize, scratch: &mut Vec<u8>) -> Digest {
        scratch.clear();
        for entry in self.parts[part].iter().map(|index| &self.bound.entries()[*index]) {
            if let Some(value) = self.counted_value(entry) {
                encode_text(entry.key.path, scratch);
                encode(&value, scratch);
            }
        }
        digest(scratch)
    }

    /// The last step, which adds the world size and the batch.
    pub fn id_from(&self, digests: &IdDigests, scratch: &mut Vec<u8>) -> RunId {
        scratch.clear();
        scratch.extend_from_slice(digests.as_flattened());
        encode(&Value::from(self.bound.varying_context().world_size), scratch);
        self.batch_numbers().iter().for_each(|number| encode(number, scratch));
        RunId { scheme: 1, digest: digest(scratch) }
    }

    /// For a sweep, which tracks what is read.
    pub(crate) fn bound(&self) -> &Settings<IdContext> {
        &self.bound
    }

    /// For a sweep, which replaces values. Nothing may add an entry, since the parts would not list it.
    pub(crate) fn bound_mut(&mut self) -> &mut Settings<IdContext> {
        &mut self.bound
    }

    pub(crate) fn set_world_size(&mut self, world_size: Option<i64>) {
        self.bound.context_mut().world_size = world_size;
    }
}

/// The frozen facts of the release that was asked for. Its live facts are not looked at.
fn frozen_schema(release: Release) -> Result<&'static Schema> {
    Ok(Release { is_preview: release.is_preview, ..FACTS.nearest(release.asked) }.exactly()?.schema)
}

fn top_level(schema: &Schema, id: KeyId) -> KeyId {
    let parent = schema.key(id).parent;
    if parent == keys::ROOT { id } else { top_level(schema, parent) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::identity::run_id;
    use crate::libraries::deepspeed::{self, DEEPSPEED, effective};
    use crate::map;

    #[test]
    fn every_live_release_has_frozen_facts() {
        assert_eq!(FACTS.versions(), DEEPSPEED.versions(), "run scripts/freeze_run_id_facts.py");
        for version in DEEPSPEED.versions() {
            assert_eq!(frozen_schema(DEEPSPEED.nearest(*version)).unwrap().version, *version);
        }
    }

    #[test]
    fn a_changed_live_fact_leaves_ids_alone() {
        let overlay = r#"{keys: {"zero_optimization.reduce_scatter": {unused: true}}}"#;
        let data = [include_str!("../../../data/deepspeed/keys.json"), overlay];
        let changed =
            Box::leak(Box::new(Library::new("deepspeed", "DeepSpeed", data, deepspeed::keys::NAMED)));
        let config = |on: bool| map! {"zero_optimization" => map! {"stage" => 2, "reduce_scatter" => on}};
        let target = |library: &'static Library| Target::new(library.newest(), Host::DeepSpeed, Some(8));
        let is_idle = |library| {
            let settings = deepspeed::Settings::new(&config(false), target(library));
            effective::why_no_effect(&settings, settings.schema.key(deepspeed::keys::REDUCE_SCATTER))
                .is_some()
        };
        let id = |library, on| run_id(&config(on), target(library), &Map::default()).unwrap();

        assert_eq!((is_idle(&DEEPSPEED), is_idle(changed)), (false, true));
        assert_eq!(id(changed, false), id(&DEEPSPEED, false));
        assert_ne!(id(changed, false), id(changed, true));
    }
}
