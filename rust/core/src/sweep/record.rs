//! A manifest that is on disk already, and how its runs outlive a new write.

use std::io::Write;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::folder::MANIFEST;
use super::manifest::FORMAT;
use crate::error::{Error, Result};
use crate::identity::fingerprint::{Digest, digest};
use crate::system::{self, atomic, output};
use crate::value::{Map, Value};

/// The fields of a line that change when a sweep is widened or gets another release, while the run stays the same.
const PLACING_FIELDS: [&str; 4] = ["id", "index", "values", "batch"];

pub(super) struct Record {
    /// The releases and the host that its ids hold for, in words.
    pub target: String,
    pub runs: Vec<RecordedRun>,
}

pub(super) struct RecordedRun {
    pub id: String,
    /// Equal for runs that are given the same.
    pub settings: Digest,
    line: String,
}

impl RecordedRun {
    /// The values of its axes.
    pub fn values(&self) -> Value {
        let line: Value = serde_json::from_str(&self.line).unwrap_or_default();
        line.child("values").cloned().unwrap_or_default()
    }
}

impl Record {
    /// `None` if there is no such file, or it is no manifest.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Some(target) = target_of(path) else { return Ok(None) };
        let mut runs = Vec::new();
        output::for_each_line(path, |_, line| {
            let mut fields: serde_json::Map<_, _> = serde_json::from_str(line).unwrap_or_default();
            if let Some(id) = fields.get("id").and_then(|id| id.as_str()).map(str::to_owned) {
                // Version 0.1.0 wrote no `training_arguments`, which must count as empty ones do.
                let is_empty =
                    |value: &serde_json::Value| value.as_object().is_some_and(|map| map.is_empty());
                fields.retain(|name, value| !PLACING_FIELDS.contains(&name.as_str()) && !is_empty(value));
                let settings = digest(serde_json::Value::Object(fields).to_string().as_bytes());
                runs.push(RecordedRun { id, settings, line: format!("{}\n", line.trim_end()) });
            }
            Ok(())
        })?;
        Ok(Some(Self { target, runs }))
    }

    /// The lines of its runs but for those with these ids.
    pub fn lines_without(&self, ids: &HashSet<String>) -> String {
        self.runs.iter().filter(|run| !ids.contains(&run.id)).map(|run| run.line.as_str()).collect()
    }
}

/// What a manifest's header says that its ids hold for.
fn target_of(path: &Path) -> Option<String> {
    let header: Value = serde_json::from_str(&output::first_line(path)?).ok()?;
    let header: &Map = header.as_map().filter(|header| header.get("format") == Some(&FORMAT.into()))?;
    let text = |name| header.get(name).and_then(Value::as_text).unwrap_or("unknown");
    Some(format!("DeepSpeed {} with host {}", text("deepspeed"), text("host")))
}

/// Refuses to let a manifest replace a file of another kind, which may be the very config that was swept.
pub fn require_replaceable(path: &Path) -> Result<()> {
    let is_empty = || system::first_bytes(path, 1).is_ok_and(|bytes| bytes.is_empty());
    if output::is_file(path) && !is_empty() && target_of(path).is_none() {
        let cause = "this file is no manifest, and writing one here would erase it; name another file";
        return Err(Error::config("", cause).in_file(path, None));
    }
    Ok(())
}

/// Writes a manifest. One whose runs were `skipped` keeps them after the new ones.
pub(super) fn replace(
    path: &Path,
    skipped: &[PathBuf],
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    require_replaceable(path)?;
    let was_skipped = skipped.iter().any(|other| system::canonical(other) == system::canonical(path));
    let earlier = if was_skipped { Record::read(path)? } else { None };
    let lines = earlier.map(|record| record.lines_without(&HashSet::default())).unwrap_or_default();
    atomic::write_with(path, |out| {
        fill(out)?;
        out.write_all(lines.as_bytes()).map_err(|error| Error::io(path, error))
    })
}

/// The manifest that a folder holds, and that of the draft which will replace it.
pub(super) struct Rewrite {
    pub old: Record,
    pub new: Record,
}

impl Rewrite {
    /// `None` if the folder has no manifest yet.
    pub fn read(folder: &Path, draft: &Path) -> Result<Option<Self>> {
        require_replaceable(&folder.join(MANIFEST))?;
        let Some(old) = Record::read(&folder.join(MANIFEST))? else { return Ok(None) };
        Ok(Record::read(&draft.join(MANIFEST))?.map(|new| Self { old, new }))
    }

    /// A folder keeps the configs of earlier runs, so the draft's manifest takes over their lines.
    /// Those of another release or host cannot stand under the new header, and move to a manifest of their own.
    pub fn keep_earlier_runs(self, folder: &Path, draft: &Path) -> Result<()> {
        let Self { old, new } = self;
        let mut ids: HashSet<_> = new.runs.into_iter().map(|run| run.id).collect();
        if old.target != new.target {
            output::copy(&folder.join(MANIFEST), &draft.join(set_aside_name(&old.target)))?;
        }
        let set_aside = Record::read(&folder.join(set_aside_name(&new.target)))?;
        for record in
            [Some(old), set_aside].into_iter().flatten().filter(|record| record.target == new.target)
        {
            output::append(&draft.join(MANIFEST), &record.lines_without(&ids))?;
            ids.extend(record.runs.into_iter().map(|run| run.id));
        }
        Ok(())
    }
}

fn set_aside_name(target: &str) -> String {
    let words = target.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
    format!("manifest.{}.jsonl", words.collect::<Vec<_>>().join("-").to_lowercase())
}
