//! The file that `accelerate launch` reads.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::draft::ConfigDraft;
use super::releases::is_possible_conflict;
use super::{Dtype, FsdpOptions, Host, ReleaseSource, forms, precision, without_effect};
use crate::check;
use crate::error::{Error, Result};
use crate::finding::{Finding, Severity};
use crate::launch::{FileKind, LaunchOptions};
use crate::libraries::accelerate::{ACCELERATE, keys};
use crate::libraries::deepspeed::batch::positive;
use crate::libraries::deepspeed::{self, Settings, Target};
use crate::system::{self, Disk, System};
use crate::training::{Precision, Sharding, Training, Zero};
use crate::typed::from_value;
use crate::value::{Map, Value};

const DEFAULT_PORT: i64 = 29500;

/// The options of [`build_launcher`]. An error names the field at fault.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LauncherOptions {
    /// A DeepSpeed config. Its absolute path is written, because Accelerate reads a relative one from the job's folder.
    #[serde(deserialize_with = "forms::saved_file")]
    pub deepspeed_config: Option<PathBuf>,
    /// The content of that file, if it is not on disk yet.
    #[serde(skip)]
    pub unsaved_config: Option<Map>,
    /// Without this or a DeepSpeed config, one process runs alone and several use DDP.
    pub fsdp: Option<FsdpOptions>,
    /// The number of processes on all nodes together.
    pub world_size: i64,
    /// The number of machines.
    pub nodes: i64,
    /// Which machine this file is for. Several nodes need it, or a [`hostfile`](Self::hostfile).
    pub node_rank: Option<i64>,
    /// The address of node 0. Several nodes need it.
    #[serde(deserialize_with = "forms::text")]
    pub main_address: Option<String>,
    /// The port that the processes meet at; by default 29500.
    pub main_port: Option<i64>,
    /// A DeepSpeed hostfile. With it, one `accelerate launch` starts every node through pdsh.
    #[serde(deserialize_with = "forms::text")]
    pub hostfile: Option<PathBuf>,
    /// The dtype of the passes. Under DeepSpeed it must agree with the DeepSpeed config, which decides.
    #[serde(deserialize_with = "precision::read")]
    pub precision: Option<Dtype>,
    /// Keeps a single process on the CPU although there is a GPU.
    pub cpu: bool,
    /// Whether Transformers creates the model already sharded. By default it does at ZeRO stage 3.
    pub zero3_init: Option<bool>,
    /// The DeepSpeed release to check against, which outweighs [`releases`](Self::releases).
    #[serde(deserialize_with = "forms::text")]
    pub deepspeed: Option<String>,
    /// The releases to build for; by default the newest known.
    #[serde(skip)]
    pub releases: ReleaseSource,
}

impl Default for LauncherOptions {
    fn default() -> Self {
        Self {
            deepspeed_config: None,
            unsaved_config: None,
            fsdp: None,
            world_size: 1,
            nodes: 1,
            node_rank: None,
            main_address: None,
            main_port: None,
            hostfile: None,
            precision: None,
            cpu: false,
            zero3_init: None,
            deepspeed: None,
            releases: ReleaseSource::default(),
        }
    }
}

impl LauncherOptions {
    /// Reads options from values under the fields' names. `fsdp` may also be `true` or `false`, and its `version`
    /// is by default the newest that Accelerate's release has.
    pub fn from_keywords(given: &Map, releases: ReleaseSource) -> Result<Self> {
        let given = match given.get("fsdp") {
            Some(Value::Bool(on)) => given.with("fsdp", on.then(|| Map::default().into())),
            _ => given.clone(),
        };
        let is_version_open = given.at("fsdp.version").is_none_or(Value::is_null);
        let mut options = Self { releases, ..from_value(&given.into(), "")? };
        if let Some(fsdp) = options.fsdp.as_mut().filter(|_| is_version_open)
            && !options.releases.run().release_of(&ACCELERATE).schema.key(keys::FSDP_VERSION).exists
        {
            fsdp.version = 1;
        }
        Ok(options)
    }

    fn run(&self) -> Result<LaunchOptions> {
        match self.deepspeed_config {
            Some(_) => self.releases.run_with_deepspeed(self.deepspeed.as_deref()),
            None => Ok(self.releases.run()),
        }
    }

    /// The run as far as the launcher decides it. A DeepSpeed config decides the stage and the precision itself.
    fn training(&self) -> Result<Training> {
        let autocast = self.precision.filter(|dtype| *dtype != Dtype::Fp32);
        let plain =
            Training { precision: Precision { autocast, ..Precision::default() }, ..Training::default() };
        match (&self.deepspeed_config, &self.fsdp) {
            (Some(_), Some(_)) => Err(Error::config("fsdp", "cannot be used together with deepspeed_config")),
            (Some(_), None) => {
                Ok(Training { sharding: Sharding::Zero(Zero::default()), ..Training::default() })
            }
            (None, Some(fsdp)) => Ok(fsdp.training(plain)),
            (None, None) if self.world_size == 1 => Ok(plain),
            (None, None) => Ok(Training { sharding: Sharding::Replicas, ..plain }),
        }
    }
}

/// Builds an Accelerate launcher config.
pub fn build_launcher(options: &LauncherOptions) -> Result<Map> {
    let training = options.training()?;
    let is_alone = training.sharding == Sharding::OneProcess;
    let content = |path| options.unsaved_config.clone().map_or_else(|| system::load(path), Ok);
    let deepspeed_config = options.deepspeed_config.as_ref().map(content).transpose()?;
    let mut draft = ConfigDraft::default();
    draft.set_argument("nodes", keys::COMPUTE_ENVIRONMENT, "LOCAL_MACHINE")?;
    draft.set_argument("world_size", keys::DISTRIBUTED_TYPE, training.distributed_type())?;
    if deepspeed_config.is_none() {
        let deepspeed_only = [
            ("hostfile", options.hostfile.is_some()),
            ("zero3_init", options.zero3_init.is_some()),
            ("deepspeed", options.deepspeed.is_some()),
        ];
        without_effect(deepspeed_only, "without deepspeed_config")?;
    }
    write_processes(options, is_alone, &mut draft)?;
    if options.cpu {
        let when = "on a distributed job, whose script must pass cpu=True to Accelerator";
        without_effect([("cpu", !is_alone)], when)?;
        draft.set_argument("cpu", keys::USE_CPU, true)?;
    }
    match options.deepspeed_config.as_deref().zip(deepspeed_config.as_ref()) {
        Some((path, config)) => write_deepspeed(path, config, options, &mut draft)?,
        None => draft.set_argument("precision", keys::MIXED_PRECISION, training.mixed_precision())?,
    }
    if let Some(fsdp) = &options.fsdp {
        fsdp.write(&training, options.nodes, options.run()?.release_of(&ACCELERATE).schema, &mut draft)?;
    }
    refuse_findings(&draft, deepspeed_config.as_ref(), options)?;
    Ok(draft.config)
}

/// The DeepSpeed config is the caller's own, so only its errors count. It need not be on disk yet.
fn refuse_findings(
    draft: &ConfigDraft,
    deepspeed_config: Option<&Map>,
    options: &LauncherOptions,
) -> Result<()> {
    let run = options.run()?;
    let report = check::check(&draft.config, &run.clone().into());
    let (in_deepspeed_file, own): (Vec<_>, Vec<_>) =
        report.findings.into_iter().partition(|f| f.primary.source().is_some());
    if let Some(config) = deepspeed_config {
        let first_error =
            |findings: Vec<Finding>| findings.into_iter().find(|f| f.severity == Severity::Error);
        let under = |host| {
            let run = LaunchOptions { host: Some(host), world_size: Some(options.world_size), ..run.clone() };
            first_error(check::check(config, &run.into()).findings)
        };
        // The script may use the Trainer or Accelerate alone.
        let under_both = under(Host::Accelerate).and(under(Host::Transformers));
        if let Some(Finding { primary, message, rule, .. }) = under_both.or(first_error(in_deepspeed_file)) {
            let cause = Error::config(primary.origin, format!("{message} [{rule}]"));
            return Err(Error::config("deepspeed_config", cause.to_string()));
        }
    }
    let is_absent_file = |finding: &Finding| {
        let named = draft.config.find(finding.path().steps()).and_then(Value::as_text).map(Path::new);
        named.is_some_and(|path| path.is_absolute() && !Disk.is_file(path) && !Disk.is_folder(path))
    };
    draft.refuse_findings(
        own.iter().filter(|finding| !is_absent_file(finding) && !is_possible_conflict(finding)),
    )
}

fn write_processes(options: &LauncherOptions, is_alone: bool, draft: &mut ConfigDraft) -> Result<()> {
    let (world_size, nodes) =
        (positive("world_size", options.world_size)?, positive("nodes", options.nodes)?);
    if world_size % nodes != 0 {
        let cause = format!(
            "counts the processes of all {nodes} nodes, so {world_size} must be a multiple of {nodes}"
        );
        return Err(Error::config("world_size", cause));
    }
    draft.set_argument("world_size", keys::NUM_PROCESSES, world_size)?;
    draft.set_argument("nodes", keys::NUM_MACHINES, nodes)?;
    if nodes == 1 {
        let several_only = [
            ("node_rank", options.node_rank.is_some_and(|rank| rank != 0)),
            ("main_address", options.main_address.is_some()),
            ("hostfile", options.hostfile.is_some()),
        ];
        without_effect(several_only, "on one node")?;
        without_effect([("main_port", options.main_port.is_some() && is_alone)], "on one process")?;
    } else {
        let missing = || Error::config("main_address", "several nodes need the address of node 0");
        draft.set_argument("node_rank", keys::MACHINE_RANK, node_rank(options)?)?;
        draft.set_argument(
            "main_address",
            keys::MAIN_PROCESS_IP,
            options.main_address.as_deref().ok_or_else(missing)?,
        )?;
    }
    // Port 0 asks for any free one, and each node would pick another.
    let lowest = i64::from(nodes > 1);
    match options.main_port.or((nodes > 1).then_some(DEFAULT_PORT)) {
        Some(port) if (lowest..=65535).contains(&port) => {
            draft.set_argument("main_port", keys::MAIN_PROCESS_PORT, port)
        }
        Some(port) => Err(Error::config("main_port", format!("must be from {lowest} to 65535, not {port}"))),
        None => Ok(()),
    }
}

fn node_rank(options: &LauncherOptions) -> Result<i64> {
    let last = options.nodes - 1;
    let cause = match (options.node_rank, &options.hostfile) {
        (None | Some(0), Some(_)) => return Ok(0),
        (Some(_), Some(_)) => "has no effect with a hostfile, whose order gives the ranks".to_owned(),
        (Some(rank), None) if (0..=last).contains(&rank) => return Ok(rank),
        (Some(rank), None) => format!("must be from 0 to {last}, not {rank}"),
        (None, None) => format!("each of several nodes needs its own, from 0 to {last}"),
    };
    Err(Error::config("node_rank", cause))
}

fn write_deepspeed(
    path: &Path,
    config: &Map,
    options: &LauncherOptions,
    draft: &mut ConfigDraft,
) -> Result<()> {
    if FileKind::of(config) == FileKind::Launcher {
        return Err(Error::config("deepspeed_config", "is a launcher file, not a DeepSpeed config"));
    }
    let settings =
        Settings::new(config, Target::new(options.run()?.deepspeed_release(), Host::Accelerate, None));
    // Accelerate refuses `mixed_precision` beside a DeepSpeed file, so it fills an "auto" precision as off.
    let autocast = settings
        .dtype(deepspeed::keys::AUTOCAST_DTYPE)
        .filter(|_| settings.is_on(deepspeed::keys::AUTOCAST_ENABLED));
    let delivered = autocast.or(settings.model_dtype()).unwrap_or(Dtype::Fp32);
    if let Some(wanted) = options.precision.filter(|wanted| *wanted != delivered) {
        let cause = format!(
            "under DeepSpeed only the DeepSpeed config can set it, and that gives \"{}\"; build that config with \
             precision \"{}\"",
            delivered.name(),
            wanted.name()
        );
        return Err(Error::config("precision", cause));
    }
    let path = absolute("deepspeed_config", path)?;
    draft.set_argument("deepspeed_config", keys::DEEPSPEED_CONFIG_FILE, path)?;

    // Accelerate goes by the stage as it is written, and converts nothing.
    let stage = settings.written(deepspeed::keys::STAGE);
    let is_stage_3 = stage.and_then(Value::as_whole) == Some(3);
    if is_stage_3 || stage.is_some_and(Value::is_auto) {
        if let Some(sharded) = options.zero3_init.or(is_stage_3.then_some(true)) {
            draft.set_argument("zero3_init", keys::ZERO3_INIT_FLAG, sharded)?;
        }
    } else {
        without_effect([("zero3_init", options.zero3_init.is_some())], "below ZeRO stage 3")?;
    }
    if options.nodes > 1 {
        // "standard" is torchrun on each node. Accelerate's default is pdsh, which needs a hostfile.
        let launcher = if options.hostfile.is_some() { "pdsh" } else { "standard" };
        draft.set_argument("nodes", keys::DEEPSPEED_MULTINODE_LAUNCHER, launcher)?;
    }
    match &options.hostfile {
        Some(path) => draft.set_argument("hostfile", keys::DEEPSPEED_HOSTFILE, absolute("hostfile", path)?),
        None => Ok(()),
    }
}

fn absolute(keyword: &str, path: &Path) -> Result<String> {
    let path = system::absolute(path)?;
    path.into_os_string().into_string().map_err(|_| Error::config(keyword, "the path is not valid Unicode"))
}
