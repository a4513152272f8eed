//! The JSON Lines manifest: a header, then one line for each run. docs/sweep.md states the format.

use std::io::Write;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde::Deserialize;

use super::{Run, Runs, Scan, Sweep, Walker, Watch, record};
use crate::error::{Error, Result};
use crate::identity::RunId;
use crate::libraries::integers;
use crate::map;
use crate::system::output;
use crate::value::{Map, Value};
use crate::write;

pub(super) const FORMAT: &str = "trainconf-manifest";
const VERSION: i64 = 1;

struct Manifest<'a> {
    walker: Walker,
    out: &'a mut dyn Write,
    path: &'a Path,
    line: String,
}

impl<'a> Manifest<'a> {
    fn start(sweep: &Sweep, out: &'a mut dyn Write, path: &'a Path) -> Result<Self> {
        let mut manifest = Self { walker: Walker::new(sweep), out, path, line: String::new() };
        let header = map! {
            "format" => FORMAT,
            "version" => VERSION,
            "id_scheme" => sweep.id_scheme(),
            "deepspeed" => sweep.release().asked.to_string(),
            "host" => sweep.host().name(),
            "trainconf" => env!("CARGO_PKG_VERSION"),
            "points" => sweep.size() as i64,
        };
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let of_launch = sweep.template().map(|template| {
            map! {
                "kind" => template.kind.name(),
                "base" => text(template.entry()),
                "cwd" => text(&template.folder),
            }
        });
        manifest.write(header.merge(&of_launch.unwrap_or_default()))?;
        Ok(manifest)
    }

    fn add(&mut self, run: Run) -> Result<()> {
        let (point, batch) = self.walker.point(run.index)?;
        // JSON has only finite numbers, and `document` names the key of any other.
        if has_infinity(&point.config)
            || has_infinity(&point.params)
            || has_infinity(&point.training_arguments)
        {
            write::document(
                &point
                    .config
                    .with("params", Some(point.params.clone().into()))
                    .with("trainer", Some(point.training_arguments.clone().into())),
                crate::read::Format::Json,
            )?;
        }
        let batch = batch.map(|batch| {
            map! {
                "global_batch" => batch.global_batch,
                "micro_batch" => batch.micro_batch,
                "accumulation" => batch.accumulation,
            }
        });
        let line = map! {
            "id" => run.id.to_string(),
            "index" => run.index as i64,
            "world_size" => point.world_size,
            "batch" => batch,
            "params" => point.params,
            "training_arguments" => point.training_arguments,
            "values" => point.values,
            "config" => integers::for_writing(&point.config),
        };
        let files = point.files.map(|files| files.names()).transpose()?;
        let files = files.map(|names| names.into_iter().map(Value::from).collect::<Vec<_>>().into());
        self.write(line.with("files", files))
    }

    fn write(&mut self, record: Map) -> Result<()> {
        self.line.clear();
        write::json(&record.into(), None, &mut self.line);
        self.line.push('\n');
        self.out.write_all(self.line.as_bytes()).map_err(|error| Error::io(self.path, error))
    }
}

/// What is read again of a manifest's line: the header's fields, or what makes a run's id.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    format: Value,
    version: Value,
    id_scheme: Value,
    deepspeed: Value,
    host: Value,
    id: Value,
    world_size: Value,
    config: Value,
}

/// The id on a line of a manifest, or `None` for the header, which must be one whose ids this sweep can have.
/// With it comes the id that the run has today, if the line holds its config.
pub(super) fn id_on_line(text: &str, sweep: &Sweep) -> Result<Option<(RunId, Option<RunId>)>> {
    let line: Line = serde_json::from_str(text).ok().filter(|_| text.starts_with('{')).unwrap_or_default();
    if line.format.as_text() != Some(FORMAT) {
        let Some(id) = line.id.as_text().filter(|id| RunId::is_spelt_by(id)) else {
            return Err(Error::config("", "the line is neither a run id nor a line of a manifest"));
        };
        let id = RunId::parse(id)?;
        let today =
            line.config.as_map().map(|config| sweep.present_id(id, config, line.world_size.as_whole()));
        return Ok(Some((id, today.transpose()?)));
    }
    let compared: [(&str, Value, Value); 4] = [
        ("version", line.version, VERSION.into()),
        ("id_scheme", line.id_scheme, sweep.id_scheme().into()),
        ("deepspeed", line.deepspeed, sweep.release().asked.to_string().into()),
        ("host", line.host, sweep.host().name().into()),
    ];
    let matters = |key: &str| key != "deepspeed" || sweep.may_use_deepspeed();
    let Some((key, found, own)) = compared.into_iter().find(|(key, found, own)| found != own && matters(key))
    else {
        return Ok(None);
    };
    let [found, own] =
        [found, own].map(|value| value.as_text().map_or_else(|| value.to_string(), str::to_owned));
    Err(Error::config("", format!("the manifest's {key} is {found}, not {own}, so no id would match")))
}

/// For each run of a folder's manifest, if it has one, the id that the run has today.
pub(super) fn present_ids(path: &Path, sweep: &Sweep) -> Result<HashMap<RunId, RunId>> {
    let mut ids = HashMap::default();
    if output::is_file(path) {
        output::for_each_line(path, |_, line| {
            if let Ok(Some((stored, Some(today)))) = id_on_line(line, sweep) {
                ids.insert(stored, today);
            }
            Ok(())
        })?;
    }
    Ok(ids)
}

fn has_infinity(map: &Map) -> bool {
    fn holds(value: &Value) -> bool {
        match value {
            Value::Float(number) => !number.is_finite(),
            Value::List(items) => items.iter().any(holds),
            Value::Map(map) => has_infinity(map),
            _ => false,
        }
    }
    map.iter().any(|(_, value)| holds(value))
}

impl Runs {
    /// Writes the manifest. It appears whole or not at all. `skipped` names the files whose runs were left out.
    pub fn write_manifest(&self, path: &Path, skipped: &[PathBuf], watch: &mut Watch) -> Result<()> {
        record::replace(path, skipped, |out| {
            let mut manifest = Manifest::start(self.sweep(), out, path)?;
            (0..).zip(self.list()).try_for_each(|(done, run)| {
                watch.tick(done, self.list().len() as u64)?;
                manifest.add(*run)
            })
        })
    }
}

impl Scan {
    /// Walks to the end, writing the runs to a manifest as they come. Returns their number.
    pub fn write_manifest(&mut self, path: &Path, skipped: &[PathBuf], watch: &mut Watch) -> Result<u64> {
        let (sweep, mut count) = (self.sweep().clone(), 0);
        record::replace(path, skipped, |out| {
            let mut manifest = Manifest::start(&sweep, out, path)?;
            while let Some(runs) = self.next_runs(watch)? {
                for run in runs {
                    watch.tick(run.index, sweep.size())?;
                    manifest.add(run)?;
                    count += 1;
                }
            }
            Ok(())
        })?;
        Ok(count)
    }
}
