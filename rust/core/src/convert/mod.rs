//! The same run under the other library: between ZeRO and FSDP 2, and from FSDP 1.
//!
//! What a launcher file cannot hold becomes an argument of the Trainer. Whatever is left over is named, never dropped
//! in silence.

mod from_fsdp;
mod from_zero;
mod optimizer;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::finding::Origin;
use crate::identity::saved;
use crate::launch::{ConfigOrFile, FileKind, Input, Launch, LaunchOptions};
use crate::libraries::accelerate::{ACCELERATE, Launcher, keys, when};
use crate::schema::KeyId;
use crate::system;
use crate::text::brief;
use crate::value::{Map, Value};

const CHECKPOINTS: &str =
    "neither library resumes from the other's; start from saved weights, with a new optimizer";

/// What to convert to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum To {
    Fsdp2,
    DeepSpeed,
}

impl To {
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "fsdp2" => Ok(Self::Fsdp2),
            "deepspeed" => Ok(Self::DeepSpeed),
            _ => Err(Error::config(
                "to",
                format!("must be \"fsdp2\" or \"deepspeed\", not \"{}\"", brief(name)),
            )),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Conversion {
    /// A launcher config for FSDP 2, or a DeepSpeed config.
    pub config: Map,
    /// The launcher config that goes with a DeepSpeed config. [`save`] adds the name of that file.
    pub launcher: Option<Map>,
    /// What the old config decided, and the script now must.
    pub trainer_arguments: Map,
    /// What could not be carried over or will differ. Each line starts with the keys that it is about.
    pub lost: Vec<String>,
}

pub fn convert(config: &ConfigOrFile, to: To, options: &LaunchOptions) -> Result<Conversion> {
    let in_file = |error: Error| match config {
        ConfigOrFile::File(path) => error.in_file(path, None),
        ConfigOrFile::Config(_) => error,
    };
    if let ConfigOrFile::File(path) = config
        && Input::of_file(path, options)?.kind == FileKind::Script
    {
        return Err(in_file(Error::config(
            "",
            "this is a script; convert the DeepSpeed or launcher file that it names",
        )));
    }
    let kind_of = |config: &Map| FileKind::of_file(config, false);
    let launch = Launch::of_lone_config(config, options, kind_of)?;
    launch.require_named_files()?;
    launch.accelerate.as_ref().map_or(Ok(()), |launcher| refuse_unconvertible(launcher, to))?;
    let fsdp = launch.accelerate.as_ref().filter(|launcher| launcher.holds(when::FSDP));
    let already = |what| Err(Error::config("to", format!("the config is for {what} already")));
    match (launch.deepspeed_settings(), fsdp, to) {
        (Some(settings), _, To::Fsdp2) => from_zero::to_fsdp(&launch, settings),
        (Some(_), _, To::DeepSpeed) => already("DeepSpeed"),
        (None, Some(launcher), To::Fsdp2) if launcher.holds(when::FSDP_2) => already("FSDP 2"),
        (None, Some(launcher), To::Fsdp2) => from_fsdp::to_version_2(launcher),
        (None, Some(launcher), To::DeepSpeed) => {
            from_fsdp::to_zero(launcher, launch.releases.deepspeed.release)
        }
        (None, None, _) => Err(Error::config(
            "distributed_type",
            "only DEEPSPEED and FSDP can be converted; `trainconf new` writes either from scratch",
        )),
    }
    .map_err(in_file)
}

/// Writes a conversion's files under names made from their content. The last is the one for `accelerate launch`.
pub fn save(config: &Map, launcher: Option<&Map>, folder: &Path) -> Result<Vec<PathBuf>> {
    let first = saved::save(config, folder, None)?;
    let Some(launcher) = launcher else { return Ok(vec![first]) };
    // Accelerate reads a relative path from the job's folder.
    let name = system::absolute(&first)?.into_os_string().into_string();
    let name = name.map_err(|_| Error::config("directory", "the path is not valid Unicode"))?;
    let launcher = with_argument(launcher, keys::DEEPSPEED_CONFIG_FILE, name)?;
    Ok(vec![first, saved::save(&launcher, folder, None)?])
}

fn refuse_unconvertible(launcher: &Launcher, to: To) -> Result<()> {
    if let Some(bad) = launcher.arguments().find(|each| each.read.is_none() && launcher.is_read(each.key)) {
        return Err(refusal(&bad.origin, format!("must be {}, not {}", bad.key.expectation(), bad.written)));
    }
    let splits = |id: &KeyId| launcher.holds(when::DEVICE_MESH) && launcher.int_or(*id, 1) != Some(1);
    if let Some(id) = [keys::TP_SIZE, keys::CP_SIZE, keys::SP_SIZE].into_iter().find(splits) {
        return Err(refusal(&launcher.place_for(id), "model parallelism cannot be converted"));
    }
    let stays_fsdp = to == To::Fsdp2 && launcher.holds(when::FSDP);
    if launcher.choice(keys::MIXED_PRECISION) == Some("fp8") && !stays_fsdp {
        return Err(refusal(&launcher.place_for(keys::MIXED_PRECISION), "fp8 cannot be converted"));
    }
    Ok(())
}

fn refusal(origin: &Origin, cause: impl Into<String>) -> Error {
    let error = Error::config(origin, cause);
    match origin.place(true) {
        Some(place) => error.in_file(&place.source.path, Some(place.source.position(place.span.start))),
        None => error,
    }
}

/// A launcher config with an argument set where a file has it.
fn with_argument(config: &Map, id: KeyId, value: impl Into<Value>) -> Result<Map> {
    config.set(&Launcher::usual_path(ACCELERATE.newest().schema.key(id)), value.into())
}

/// The launcher's own config without some sections, for another kind of launch on the same machines.
fn same_machines(launcher: &Launcher, kind: &str, dropped: &[&str]) -> Map {
    let kept = dropped.iter().fold(launcher.config.clone(), |config, name| config.with(name, None));
    // In place of a bare `no`, which YAML 1.1 reads as false.
    let kept = match kept.get("mixed_precision") {
        Some(Value::Bool(false)) => kept.with("mixed_precision", Some("no".into())),
        _ => kept,
    };
    let processes = launcher.run().world_size.map(Value::Int).or_else(|| kept.get("num_processes").cloned());
    kept.with("distributed_type", Some(kind.into())).with("num_processes", processes)
}

impl Conversion {
    fn lose(&mut self, key: impl Display, what: impl Display) {
        self.lost.push(format!("{key}: {what}"));
    }

    /// Hands values that a key decided over to the script.
    fn hand_over(&mut self, key: impl Display, arguments: Map) {
        if !arguments.is_empty() {
            let flags: Vec<_> = arguments.iter().map(|(name, value)| flag(name, value)).collect();
            self.lose(key, format!("the script must set this; give the Trainer {}", flags.join(" ")));
            self.trainer_arguments = self.trainer_arguments.merge(&arguments);
        }
    }

    fn set(&mut self, id: KeyId, value: impl Into<Value>) -> Result<()> {
        self.config = with_argument(&self.config, id, value)?;
        Ok(())
    }

    /// Shards within groups of processes, with a replica for each group.
    fn shard_within(&mut self, group: i64, processes: i64) -> Result<()> {
        self.set(keys::DP_REPLICATE_SIZE, processes / group)?;
        self.set(keys::DP_SHARD_SIZE, group)
    }
}

fn flag(name: &str, value: &Value) -> String {
    value.as_text().map_or_else(|| format!("--{name} {value}"), |text| format!("--{name} {text}"))
}
