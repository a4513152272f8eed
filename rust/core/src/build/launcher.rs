//! The file that `accelerate launch` reads.

use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::keywords::{self as read, Keywords};
use super::{Fsdp, Host, Precision, Setting, release, without_effect};
use crate::check;
use crate::error::{Error, Result};
use crate::finding::{Finding, Severity};
use crate::launch::{FileKind, LaunchOptions};
use crate::libraries::deepspeed::batch::positive;
use crate::system::load;
use crate::value::{Map, Value};

const DEFAULT_PORT: i64 = 29500;

/// How the processes of a job work together.
#[derive(Clone, Debug, Default)]
pub enum Strategy {
    /// One process on its own, or DDP if there are several.
    #[default]
    Plain,
    /// DeepSpeed, with its settings in a file.
    DeepSpeed(DeepSpeedFile),
    /// FSDP.
    Fsdp(Fsdp),
}

/// A DeepSpeed config and the place where the job will find it. The file need not exist yet.
#[derive(Clone, Debug)]
pub struct DeepSpeedFile {
    /// Written as an absolute path, because Accelerate reads a relative one from the job's current folder.
    pub path: PathBuf,
    /// The content of the file.
    pub config: Map,
}

/// The options of [`build_launcher`]. An error names the field at fault.
#[derive(Clone, Debug)]
pub struct LauncherOptions {
    /// How the processes work together.
    pub strategy: Strategy,
    /// The number of processes on all nodes together.
    pub world_size: i64,
    /// The number of machines.
    pub nodes: i64,
    /// Which machine this file is for. Several nodes need it, or a [`hostfile`](Self::hostfile).
    pub node_rank: Option<i64>,
    /// The address of node 0. Several nodes need it.
    pub main_address: Option<String>,
    /// The port that the processes meet at; by default 29500.
    pub main_port: Option<i64>,
    /// A DeepSpeed hostfile. With it, one `accelerate launch` starts every node through pdsh.
    pub hostfile: Option<PathBuf>,
    /// The dtype of the passes. Under DeepSpeed it must agree with the DeepSpeed config, which decides.
    pub precision: Option<Precision>,
    /// Keeps a single process on the CPU although there is a GPU.
    pub cpu: bool,
    /// Whether Transformers creates the model already sharded. By default it does at ZeRO stage 3.
    pub zero3_init: Option<bool>,
    /// The DeepSpeed release to check against; by default the newest known.
    pub deepspeed: Option<String>,
}

impl Default for LauncherOptions {
    fn default() -> Self {
        Self {
            strategy: Strategy::Plain,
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
        }
    }
}

impl LauncherOptions {
    /// Reads options from values under the fields' names. `null` counts as not given.
    ///
    /// The strategy comes from `deepspeed_config`, a file that is read here, or from `fsdp`.
    pub fn from_keywords(given: &Map) -> Result<Self> {
        let mut from = Keywords::new(given, "");
        let saved_file =
            |value: &Value| read::text(value).map_err(|_| "a file, such as save() returns".into());
        let file = from.take("deepspeed_config", saved_file)?;
        let strategy = match (file, from.take("fsdp", read::feature)?.flatten()) {
            (Some(_), Some(_)) => {
                return Err(Error::config("fsdp", "cannot be used together with deepspeed_config"));
            }
            (Some(path), None) => {
                Strategy::DeepSpeed(DeepSpeedFile { config: load(&path)?, path: path.into() })
            }
            (None, Some(fsdp)) => Strategy::Fsdp(Fsdp::from_keywords(&fsdp)?),
            (None, None) => Strategy::Plain,
        };
        let options = Self {
            strategy,
            world_size: from.take("world_size", read::integer)?.unwrap_or(1),
            nodes: from.take("nodes", read::integer)?.unwrap_or(1),
            node_rank: from.take("node_rank", read::integer)?,
            main_address: from.take("main_address", read::text)?,
            main_port: from.take("main_port", read::integer)?,
            hostfile: from.take("hostfile", read::text)?.map(PathBuf::from),
            precision: from.take("precision", Precision::read)?,
            cpu: from.flag("cpu")?,
            zero3_init: from.take("zero3_init", read::flag)?,
            deepspeed: from.take("deepspeed", read::text)?,
        };
        from.finish()?;
        Ok(options)
    }

    fn is_alone(&self) -> bool {
        matches!(self.strategy, Strategy::Plain) && self.world_size == 1
    }
}

/// Builds an Accelerate launcher config.
pub fn build_launcher(options: &LauncherOptions) -> Result<Map> {
    let distributed_type = match options.strategy {
        Strategy::Plain if options.is_alone() => "NO",
        Strategy::Plain => "MULTI_GPU",
        Strategy::DeepSpeed(_) => "DEEPSPEED",
        Strategy::Fsdp(_) => "FSDP",
    };
    let mut draft = Draft::default();
    draft.set("nodes", "compute_environment", "LOCAL_MACHINE")?;
    draft.set("world_size", "distributed_type", distributed_type)?;
    if !matches!(options.strategy, Strategy::DeepSpeed(_)) {
        let deepspeed_only = [
            ("hostfile", options.hostfile.is_some()),
            ("zero3_init", options.zero3_init.is_some()),
            ("deepspeed", options.deepspeed.is_some()),
        ];
        without_effect(deepspeed_only, "without deepspeed_config")?;
    }
    write_processes(options, &mut draft)?;
    if options.cpu {
        let when = "on a distributed job, whose script must pass cpu=True to Accelerator";
        without_effect([("cpu", !options.is_alone())], when)?;
        draft.set("cpu", "use_cpu", true)?;
    }
    if let Strategy::DeepSpeed(file) = &options.strategy {
        write_deepspeed(file, options, &mut draft)?;
    } else {
        let precision = options.precision.filter(|precision| *precision != Precision::Fp32);
        draft.set("precision", "mixed_precision", precision.map_or("no", Precision::name))?;
    }
    if let Strategy::Fsdp(fsdp) = &options.strategy {
        fsdp.write(options.nodes, &mut draft)?;
    }
    refuse_findings(&draft, options)?;
    Ok(draft.config)
}

/// The DeepSpeed config is the caller's own, so only its errors count. It need not be on disk yet.
fn refuse_findings(draft: &Draft, options: &LauncherOptions) -> Result<()> {
    let run =
        LaunchOptions { deepspeed: Some(release(options.deepspeed.as_deref())?), ..LaunchOptions::default() };
    let report = check::check(&draft.config, &run.clone().into());
    let (in_deepspeed_file, own): (Vec<_>, Vec<_>) =
        report.findings.into_iter().partition(|f| f.primary.source().is_some());
    if let Strategy::DeepSpeed(file) = &options.strategy {
        let first_error =
            |findings: Vec<Finding>| findings.into_iter().find(|f| f.severity == Severity::Error);
        let under = |host| {
            let run = LaunchOptions { host: Some(host), world_size: Some(options.world_size), ..run.clone() };
            first_error(check::check(&file.config, &run.into()).findings)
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
        named.is_some_and(|path| path.is_absolute() && !path.exists())
    };
    draft.refuse_findings(own.iter().filter(|finding| !is_absent_file(finding)))
}

fn write_processes(options: &LauncherOptions, draft: &mut Draft) -> Result<()> {
    let (world_size, nodes) =
        (positive("world_size", options.world_size)?, positive("nodes", options.nodes)?);
    if world_size % nodes != 0 {
        let cause = format!(
            "counts the processes of all {nodes} nodes, so {world_size} must be a multiple of {nodes}"
        );
        return Err(Error::config("world_size", cause));
    }
    draft.set("world_size", "num_processes", world_size)?;
    draft.set("nodes", "num_machines", nodes)?;
    if nodes == 1 {
        let several_only = [
            ("node_rank", options.node_rank.is_some_and(|rank| rank != 0)),
            ("main_address", options.main_address.is_some()),
            ("hostfile", options.hostfile.is_some()),
        ];
        without_effect(several_only, "on one node")?;
        without_effect([("main_port", options.main_port.is_some() && options.is_alone())], "on one process")?;
    } else {
        let missing = || Error::config("main_address", "several nodes need the address of node 0");
        draft.set("node_rank", "machine_rank", node_rank(options)?)?;
        draft.set("main_address", "main_process_ip", options.main_address.as_deref().ok_or_else(missing)?)?;
    }
    // Port 0 asks for any free one, and each node would pick another.
    let lowest = i64::from(nodes > 1);
    match options.main_port.or((nodes > 1).then_some(DEFAULT_PORT)) {
        Some(port) if (lowest..=65535).contains(&port) => draft.set("main_port", "main_process_port", port),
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

fn write_deepspeed(file: &DeepSpeedFile, options: &LauncherOptions, draft: &mut Draft) -> Result<()> {
    if FileKind::of(&file.config) == FileKind::Launcher {
        return Err(Error::config("deepspeed_config", "is a launcher file, not a DeepSpeed config"));
    }
    options.precision.map_or(Ok(()), |precision| refuse_other_precision(precision, &file.config))?;
    let path = absolute("deepspeed_config", &file.path)?;
    draft.set("deepspeed_config", "deepspeed_config.deepspeed_config_file", path)?;

    let stage = file.config.at("zero_optimization.stage");
    let is_stage_3 = stage.and_then(Value::as_whole) == Some(3);
    if is_stage_3 || stage.is_some_and(Value::is_auto) {
        if let Some(sharded) = options.zero3_init.or(is_stage_3.then_some(true)) {
            draft.set("zero3_init", "deepspeed_config.zero3_init_flag", sharded)?;
        }
    } else {
        without_effect([("zero3_init", options.zero3_init.is_some())], "below ZeRO stage 3")?;
    }
    if options.nodes > 1 {
        // "standard" is torchrun on each node. Accelerate's default is pdsh, which needs a hostfile.
        let launcher = if options.hostfile.is_some() { "pdsh" } else { "standard" };
        draft.set("nodes", "deepspeed_config.deepspeed_multinode_launcher", launcher)?;
    }
    match &options.hostfile {
        Some(path) => {
            draft.set("hostfile", "deepspeed_config.deepspeed_hostfile", absolute("hostfile", path)?)
        }
        None => Ok(()),
    }
}

/// Accelerate refuses `mixed_precision` beside a DeepSpeed file, so only that file can set the precision.
fn refuse_other_precision(wanted: Precision, config: &Map) -> Result<()> {
    let fp16 = config.at("fp16.enabled");
    let bf16 = config.at("bf16.enabled").or(config.at("bfloat16.enabled"));
    let is_on = |switch: Option<&Value>| switch.and_then(Value::as_bool) == Some(true);
    let autocast = config.at("torch_autocast.dtype").filter(|_| is_on(config.at("torch_autocast.enabled")));
    let written = match autocast.and_then(|dtype| Precision::read(dtype).ok()) {
        Some(dtype) => dtype.into(),
        None if is_on(fp16) => Precision::Fp16.into(),
        None if is_on(bf16) => Precision::Bf16.into(),
        None if [fp16, bf16].into_iter().flatten().any(Value::is_auto) => Setting::Auto,
        None => Precision::Fp32.into(),
    };
    if written == wanted.into() || (written, wanted) == (Setting::Auto, Precision::Fp32) {
        return Ok(());
    }
    let (has, wanted) = (written.fixed().map_or("auto", Precision::name), wanted.name());
    let cause = format!(
        "under DeepSpeed only the DeepSpeed config can set it, and that says \"{has}\"; build that config with \
         precision \"{wanted}\""
    );
    Err(Error::config("precision", cause))
}

fn absolute(keyword: &str, path: &Path) -> Result<String> {
    let path = std::path::absolute(path).map_err(|error| Error::io(path, error))?;
    path.into_os_string().into_string().map_err(|_| Error::config(keyword, "the path is not valid Unicode"))
}
