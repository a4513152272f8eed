//! A launcher config as `accelerate launch` reads it: one flat set of arguments, and the launch that they select.

use super::form::{self, Form};
use super::keys::{self, Key, SECTIONS, Section, When};
use crate::check::{CheckOptions, ParsedFile};
use crate::finding::Finding;
use crate::libraries::deepspeed::Host;
use crate::path::KeyPath;
use crate::value::{Map, Value};

/// The way that `distributed_type` starts the script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Once, or through mpirun.
    Simple,
    /// Through torchrun, with plain data parallelism.
    MultiDevice,
    DeepSpeed,
    Fsdp,
    Megatron,
    Tpu,
    SageMaker,
    /// The type is missing or wrong.
    Unknown,
}

/// An argument that the file sets.
#[derive(Debug)]
pub struct Entry<'a> {
    pub key: &'static Key,
    pub path: KeyPath,
    pub written: &'a Value,
    /// What the run works with; `None` if converting it raises.
    pub read: Option<Value>,
}

impl Entry<'_> {
    pub fn about(&self, message: impl Into<String>) -> Finding {
        Finding::new(self.path.clone(), message)
    }
}

/// A launcher config, bound to its keys.
#[derive(Debug)]
pub struct Launch<'a> {
    pub config: &'a Map,
    pub file: Option<&'a ParsedFile<'a>>,
    pub options: &'a CheckOptions,
    pub mode: Mode,
    pub entries: Vec<Entry<'a>>,
    /// The keys that nothing reads, each with its section unless it is at the top.
    pub strangers: Vec<(Option<&'static Section>, &'a str)>,
}

impl<'a> Launch<'a> {
    pub fn new(config: &'a Map, file: Option<&'a ParsedFile<'a>>, options: &'a CheckOptions) -> Self {
        let sagemaker =
            config.get("compute_environment").and_then(Value::as_text) == Some("AMAZON_SAGEMAKER");
        let mut launch =
            Self { config, file, options, mode: Mode::SageMaker, entries: Vec::new(), strangers: Vec::new() };
        let sections = if sagemaker { &[] } else { SECTIONS };
        let top_level = |name: &str| keys::top_level(sagemaker).find(|key| key.name == name);
        for (name, value) in config {
            match top_level(name) {
                Some(key) => launch.set(key, KeyPath::root().child(name.clone()), value),
                None if sections.iter().any(|section| section.name == name) => {}
                None => launch.strangers.push((None, name)),
            }
        }
        if !sagemaker {
            launch.mode = launch.selected_mode();
        }
        for section in sections {
            for (name, value) in launch.section(section.name).into_iter().flatten() {
                let argument = section.argument(name);
                // The launch has been chosen by the time that the sections are read.
                let shared = top_level(&argument)
                    .filter(|key| !matches!(key.name, "distributed_type" | "compute_environment" | "fp16"));
                match keys::nested(&argument).map(|(_, key)| key).or(shared) {
                    Some(key) => launch.set(key, KeyPath::from(section.name).child(name.clone()), value),
                    None if keys::COMMAND_FLAGS.contains(&argument.as_str()) => {}
                    None => launch.strangers.push((Some(section), name)),
                }
            }
        }
        launch
    }

    fn set(&mut self, key: &'static Key, path: KeyPath, written: &'a Value) {
        let read = match written {
            Value::Null if key.nullable => Some(Value::Null),
            // Only text is looked up among the types. Anything else matches none, and so acts as NO.
            _ if key.name == "distributed_type" && written.as_text().is_none() => Some("NO".into()),
            _ => key.form.read(written),
        };
        self.entries.retain(|entry| entry.key.name != key.name);
        self.entries.push(Entry { key, path, written, read });
    }

    fn selected_mode(&self) -> Mode {
        match self.entry("distributed_type").and_then(|entry| entry.read.as_ref()).map(Value::as_text) {
            None => Mode::Unknown,
            Some(None | Some("NO" | "MULTI_CPU")) => Mode::Simple,
            Some(Some("DEEPSPEED")) => Mode::DeepSpeed,
            Some(Some("FSDP")) => Mode::Fsdp,
            Some(Some("MEGATRON_LM")) => Mode::Megatron,
            Some(Some("XLA")) => Mode::Tpu,
            Some(Some(_)) => Mode::MultiDevice,
        }
    }

    /// A nested section. The old top-level `dynamo_backend` replaces the whole of `dynamo_config`.
    pub fn section(&self, name: &str) -> Option<&'a Map> {
        let replaced = name == "dynamo_config" && self.config.get("dynamo_backend").is_some();
        self.config.get(name)?.as_map().filter(|_| !replaced)
    }

    /// The entry that sets an argument, even to null.
    pub fn entry(&self, name: &str) -> Option<&Entry<'a>> {
        self.entries.iter().find(|entry| entry.key.name == name)
    }

    /// The entry that sets an argument to something other than null.
    pub fn given(&self, name: &str) -> Option<&Entry<'a>> {
        self.entry(name).filter(|entry| !entry.written.is_null())
    }

    /// The value of an argument, if it is set and valid.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.given(name)?.read.as_ref()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_text()
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.get(name) == Some(&Value::Bool(true))
    }

    /// A whole number, or its default if it is not set. `None` if it is bad.
    pub fn int_or(&self, name: &str, default: i64) -> Option<i64> {
        self.entry(name).map_or(Some(default), |entry| entry.read.as_ref()?.as_whole())
    }

    /// The author's meaning of an entry, where PyYAML reads something else.
    pub fn misread(&self, entry: &Entry) -> Option<&'a Value> {
        self.file?
            .meant
            .as_ref()
            .ok()?
            .config
            .find(entry.path.steps())
            .filter(|meant| *meant != entry.written)
    }

    /// The library that the script trains with, if the caller has said. Under a launcher it is never DeepSpeed alone.
    pub fn host(&self) -> Option<Host> {
        let by_arguments = self.options.script.training_arguments.as_ref().map(|_| Host::Transformers);
        self.options.host.filter(|host| *host != Host::DeepSpeed).or(by_arguments)
    }

    pub fn machines(&self) -> Option<i64> {
        self.int_or("num_machines", 1).map(|count| count.max(1))
    }

    /// Whether each process is one rank of a job that torchrun or DeepSpeed's launcher starts.
    pub fn is_distributed(&self) -> bool {
        matches!(self.mode, Mode::MultiDevice | Mode::DeepSpeed | Mode::Fsdp | Mode::Megatron)
    }

    /// Whether a filter on the hostfile, and not `num_processes`, decides which processes start.
    pub fn is_filtered(&self) -> bool {
        let filters = ["deepspeed_inclusion_filter", "deepspeed_exclusion_filter"];
        self.reads(When::Hostfile) && filters.iter().any(|name| self.given(name).is_some())
    }

    /// The positive number of processes that the file asks for.
    pub fn asked_processes(&self) -> Option<i64> {
        Form::Size.read(self.get("num_processes")?)?.as_whole()
    }

    /// The number of processes that start. A world size that the caller gives stands for `--num_processes`.
    pub fn world_size(&self) -> Option<i64> {
        self.options.world_size.or_else(|| {
            let (asked, machines) = (self.asked_processes()?, self.machines()?);
            Some(asked - asked % machines).filter(|size| *size > 0 && !self.is_filtered())
        })
    }

    /// The entry that names a DeepSpeed config.
    pub fn deepspeed_file(&self) -> Option<&Entry<'a>> {
        self.given("deepspeed_config_file")
            .filter(|entry| self.mode == Mode::DeepSpeed && form::exported(entry.written) != "none")
    }

    /// Whether the launch is certain to read the keys of this kind.
    pub fn reads(&self, when: When) -> bool {
        let mode = self.mode;
        let is = |name, value| self.text(name) == Some(value);
        let exceeds_one = |name| self.int_or(name, 1).is_some_and(|count| count > 1);
        match when {
            When::Always => true,
            When::NotTpu => mode != Mode::Tpu,
            When::Local => !matches!(mode, Mode::Tpu | Mode::SageMaker),
            When::Simple => mode == Mode::Simple,
            When::Rendezvous => {
                self.is_distributed() && exceeds_one("num_machines") && !self.reads(When::Hostfile)
            }
            When::DeepSpeed => mode == Mode::DeepSpeed,
            When::Plugin => mode == Mode::DeepSpeed && self.deepspeed_file().is_none(),
            When::Hostfile => {
                let launcher =
                    self.entry("deepspeed_multinode_launcher").and_then(|entry| entry.written.as_text());
                mode == Mode::DeepSpeed && exceeds_one("num_machines") && launcher != Some("standard")
            }
            When::Fsdp => mode == Mode::Fsdp,
            When::Fsdp1 => mode == Mode::Fsdp && self.int_or("fsdp_version", 1) == Some(1),
            When::Fsdp2 => mode == Mode::Fsdp && self.int_or("fsdp_version", 1) == Some(2),
            When::SizeWrap => mode == Mode::Fsdp && is("fsdp_auto_wrap_policy", "SIZE_BASED_WRAP"),
            When::ClassWrap => mode == Mode::Fsdp && is("fsdp_auto_wrap_policy", "TRANSFORMER_BASED_WRAP"),
            When::Megatron => mode == Mode::Megatron,
            When::Parallel => {
                self.is_distributed()
                    && self.section("parallelism_config").is_some_and(|keys| !keys.is_empty())
            }
            When::ContextParallel => self.reads(When::Parallel) && exceeds_one("parallelism_config_cp_size"),
            When::SequenceParallel => self.reads(When::Parallel) && exceeds_one("parallelism_config_sp_size"),
            When::Dynamo => self.reads(When::Local) && !matches!(mode, Mode::DeepSpeed | Mode::Unknown),
            When::Inductor => self.reads(When::Dynamo) && is("dynamo_backend", "INDUCTOR"),
            When::Fp8 => self.reads(When::Local) && is("mixed_precision", "fp8"),
            When::TransformerEngine => self.reads(When::Fp8) && is("fp8_backend", "TE"),
            When::TorchAo => self.reads(When::Fp8) && is("fp8_backend", "AO"),
        }
    }
}
