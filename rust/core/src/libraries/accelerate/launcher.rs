//! A launcher config as `accelerate launch` reads it: one flat set of arguments, and the launch that they select.

use std::ops::Deref;

use super::{changes, keys, when};
use crate::finding::{Finding, Holder, Known, Origin, Subject};
use crate::libraries::deepspeed::Host;
use crate::libraries::torchrun::Rendezvous;
use crate::path::KeyPath;
use crate::schema::{Context, Key, KeyId, Schema, Settings, State, ValueType, exported};
use crate::value::{Map, Value};

/// What the caller says of a launch beyond the launcher's own arguments.
#[derive(Clone, Copy, Debug, Default)]
pub struct LauncherRun {
    /// A number of processes that stands for `--num_processes`.
    pub world_size: Option<i64>,
    /// The library that the script trains with. Under this launcher it is never DeepSpeed alone.
    pub host: Option<Host>,
}

impl Context for LauncherRun {
    fn state(&self, key: &Key, written: &Value, _is_hidden: bool) -> State {
        // Only text is looked up among the types. Anything else matches none, and so acts as NO.
        let is_type = matches!(key.id, keys::DISTRIBUTED_TYPE | keys::SAGEMAKER_TYPE);
        if is_type && written.as_text().is_none() && !written.is_null() {
            return State::Value("NO".into());
        }
        key.read(written).map_or_else(State::Bad, State::Value)
    }
}

/// The arguments of one `accelerate launch`.
#[derive(Clone, Debug)]
pub struct Launcher {
    settings: Settings<LauncherRun>,
    /// The content of its file, as Accelerate reads it. Empty without a file.
    pub config: Map,
    /// The same as its author meant it, which YAML 1.1 may not give.
    meant: Option<Map>,
    /// The whole command line is known, so nothing else can supply what is missing.
    pub has_all_flags: bool,
    /// The script builds no `Accelerator`, so nothing reads what the launcher exports for DeepSpeed and FSDP.
    pub is_bypassed: bool,
    /// The flags that lose to another value in a section of the file, as they do in older releases.
    pub outweighed_flags: Vec<(KeyId, Origin)>,
}

/// An argument that the file or a flag sets.
#[derive(Clone, Debug)]
pub struct Argument<'a> {
    pub key: &'static Key,
    pub origin: Origin,
    pub written: &'a Value,
    /// What the run works with; `None` if converting it raises.
    pub read: Option<&'a Value>,
}

impl Argument<'_> {
    pub fn about(&self, wording: impl FnOnce(Subject) -> String) -> Finding {
        Finding::about(self.origin.clone(), wording)
    }
}

impl Deref for Launcher {
    type Target = Settings<LauncherRun>;

    fn deref(&self) -> &Self::Target {
        &self.settings
    }
}

/// Whether a key may stand at the top of a file.
fn is_top_level(key: &Key, on_sagemaker: bool) -> bool {
    key.facts.texts("file").any(|form| form == if on_sagemaker { "sagemaker" } else { "cluster" })
}

/// Binding.
impl Launcher {
    /// Binds a launcher file.
    pub fn new(
        schema: &'static Schema,
        home: Holder,
        config: &Map,
        meant: Option<Map>,
        run: LauncherRun,
    ) -> Self {
        let mut launcher = Self {
            settings: Settings::empty(schema, run, home),
            config: config.clone(),
            meant,
            has_all_flags: false,
            is_bypassed: false,
            outweighed_flags: Vec::new(),
        };
        let on_sagemaker =
            config.get("compute_environment").and_then(Value::as_text) == Some("AMAZON_SAGEMAKER");
        for (name, value) in config {
            let origin = launcher.origin_in_config(keys::ROOT).child(name.clone());
            match launcher.key_named(name).filter(|key| is_top_level(key, on_sagemaker)) {
                Some(key) if key.id == keys::DISTRIBUTED_TYPE && on_sagemaker => {
                    launcher.settings.set(keys::SAGEMAKER_TYPE, value, origin);
                }
                Some(key) if key.kind == ValueType::Section && value.as_map().is_none() => {}
                Some(key) => launcher.settings.set(key.id, value, origin),
                None => launcher.settings.set_unknown_key(keys::ROOT, name.clone(), value.clone(), origin),
            }
        }
        for section in
            launcher.sections().into_iter().filter(|section| section.condition() != Some(when::NEVER))
        {
            launcher.pour(section);
        }
        launcher
    }

    /// Sets the arguments that a section names. It may name those of any other section too.
    fn pour(&mut self, section: &'static Key) {
        for (name, value) in &self.section(section.id).cloned().unwrap_or_default() {
            let origin = self.origin(section.id).child(name.clone());
            // The launch has been chosen by the time that the sections are read.
            let is_settled =
                |key: &Key| matches!(key.id, keys::DISTRIBUTED_TYPE | keys::COMPUTE_ENVIRONMENT | keys::FP16);
            let can_set = |key: &&Key| {
                key.facts.get("under").is_some()
                    || key.facts.is_on("any_section")
                    || is_top_level(key, false) && key.kind != ValueType::Section && !is_settled(key)
            };
            match self.key_named(&Self::argument_name(section, name)).filter(can_set) {
                Some(key) => self.settings.set(key.id, value, origin),
                None => self.settings.set_unknown_key(section.id, name.clone(), value.clone(), origin),
            }
        }
    }

    /// Lays a flag over the file. One that picks a kind of launch replaces `distributed_type`.
    pub fn set_flag(&mut self, id: KeyId, value: Known<Value>, origin: Origin) {
        let is_from_section =
            |argument: &Argument| argument.origin.path.steps().len() > 1 && !argument.origin.is_in_script();
        if let Some(kept) = self.argument(id).filter(is_from_section)
            && !self.since(changes::FLAGS_OUTWEIGH_SECTIONS)
        {
            let is_alike =
                |flag: &Value| flag == kept.written || kept.key.read(flag).ok().as_ref() == kept.read;
            if value.value().is_some_and(|flag| !is_alike(flag)) {
                self.outweighed_flags.push((id, origin));
            }
            return;
        }
        let picked = match id {
            keys::MULTI_GPU => Some("MULTI_GPU"),
            keys::USE_DEEPSPEED => Some("DEEPSPEED"),
            keys::USE_FSDP => Some("FSDP"),
            keys::USE_MEGATRON_LM => Some("MEGATRON_LM"),
            keys::TPU => self
                .schema
                .key(keys::DISTRIBUTED_TYPE)
                .choice_in_any_case("XLA")
                .map_or(Some("TPU"), |_| Some("XLA")),
            keys::CPU => Some("NO"),
            _ => None,
        };
        if let Some(kind) = picked {
            self.settings.set(keys::DISTRIBUTED_TYPE, &kind.into(), origin.clone().derived());
        }
        self.settings.set_known(id, value, origin);
    }

    fn key_named(&self, name: &str) -> Option<&'static Key> {
        let schema = self.schema;
        schema.key(keys::ROOT).child(name).map(|(id, _)| schema.key(id))
    }

    /// The argument that a key of a section sets. The launcher puts the section's prefix before a name that lacks it.
    pub fn argument_name(section: &Key, written: &str) -> String {
        let prefix = section.facts.text("prefix").filter(|prefix| !written.starts_with(prefix));
        format!("{}{written}", prefix.unwrap_or_default())
    }
}

/// The layout of the file.
impl Launcher {
    pub fn is_on_sagemaker(&self) -> bool {
        self.holds(when::SAGEMAKER)
    }

    /// The keys that may stand at the top of this file, its sections included.
    pub fn top_level_keys(&self) -> impl Iterator<Item = &'static Key> + Clone + use<> {
        let on_sagemaker = self.is_on_sagemaker();
        self.schema.keys().filter(move |key| is_top_level(key, on_sagemaker))
    }

    /// The nested sections that this file may have, in the order that the launcher reads them.
    pub fn sections(&self) -> Vec<&'static Key> {
        let is_section = |key: &&Key| key.kind == ValueType::Section && !self.is_on_sagemaker();
        let mut sections: Vec<_> = self.schema.keys().filter(is_section).collect();
        sections.sort_by_key(|section| section.facts.get("order").and_then(Value::as_whole));
        sections
    }

    /// The keys that belong in a section.
    pub fn keys_under(&self, section: &'static Key) -> impl Iterator<Item = &'static Key> + use<> {
        self.schema.keys().filter(move |key| key.facts.text("under") == Some(section.name))
    }

    /// A nested section. The old top-level `dynamo_backend` replaces the whole of `dynamo_config`.
    pub fn section(&self, id: KeyId) -> Option<&Map> {
        let is_replaced = id == keys::DYNAMO_CONFIG && self.config.get("dynamo_backend").is_some();
        self.written(id)?.as_map().filter(|_| !is_replaced)
    }

    /// The path at which a file should write a key.
    pub fn usual_path(key: &Key) -> KeyPath {
        KeyPath::dotted(key.facts.text("under").unwrap_or_default()).child(key.name)
    }

    /// Where an argument is written, or else where the file would have it.
    pub fn place_for(&self, id: KeyId) -> Origin {
        if self.has(id) {
            self.origin(id)
        } else {
            self.origin(keys::ROOT).at(Self::usual_path(self.schema.key(id)))
        }
    }
}

/// The values.
impl Launcher {
    /// The argument, if it is set, even to null. One whose value is not known counts as not set.
    pub fn argument(&self, id: KeyId) -> Option<Argument<'_>> {
        let entry = self.entry(id)?;
        let (written, read) = match self.read(entry) {
            (_, State::Pending) => return None,
            (written, State::Value(value)) => (written, Some(value)),
            (written, _) => (written, None),
        };
        Some(Argument { key: entry.key, origin: self.origin(id), written, read })
    }

    /// Every argument that is set, the sections aside.
    pub fn arguments(&self) -> impl Iterator<Item = Argument<'_>> {
        let plain = self.entries().iter().filter(|entry| entry.key.kind != ValueType::Section);
        plain.filter_map(|entry| self.argument(entry.key.id))
    }

    /// The argument, if it is set to something other than null.
    pub fn given(&self, id: KeyId) -> Option<Argument<'_>> {
        self.argument(id).filter(|argument| !argument.written.is_null())
    }

    /// Whether an argument is absent or null, and not merely unknown.
    pub fn lacks(&self, id: KeyId) -> bool {
        !self.has(id) || self.argument(id).is_some_and(|argument| argument.written.is_null())
    }

    /// The value of an argument, if it is set and valid. Defaults do not apply.
    pub fn value(&self, id: KeyId) -> Option<&Value> {
        self.get(id).filter(|value| self.has(id) && !value.is_null())
    }

    pub fn choice(&self, id: KeyId) -> Option<&str> {
        self.value(id)?.as_text()
    }

    /// Whether a flag is set to true. Defaults do not apply.
    pub fn is_set_on(&self, id: KeyId) -> bool {
        self.value(id) == Some(&Value::Bool(true))
    }

    /// A whole number, or `default` if it is not set. `None` if it is bad or not known.
    pub fn int_or(&self, id: KeyId, default: i64) -> Option<i64> {
        if self.has(id) { self.int(id) } else { Some(default) }
    }

    /// The author's meaning of an argument, where PyYAML reads something else.
    pub fn misread(&self, argument: &Argument) -> Option<&Value> {
        let meant = self.meant.as_ref().filter(|_| !argument.origin.is_in_script())?;
        meant.find(argument.origin.path.steps()).filter(|meant| *meant != argument.written)
    }

    /// `distributed_type`, which has other choices on SageMaker.
    pub fn distributed_type(&self) -> Option<Argument<'_>> {
        self.argument(if self.is_on_sagemaker() { keys::SAGEMAKER_TYPE } else { keys::DISTRIBUTED_TYPE })
    }

    pub fn run(&self) -> LauncherRun {
        *self.fixed_context()
    }
}

/// What the arguments decide together.
impl Launcher {
    pub fn machines(&self) -> Option<i64> {
        self.int_or(keys::NUM_MACHINES, 1).map(|count| count.max(1))
    }

    /// Whether the number of machines is stated, and not left to a file that could not be read.
    pub fn settles_machines(&self) -> bool {
        self.has(keys::NUM_MACHINES) || !self.config.is_empty()
    }

    /// Whether a filter on the hostfile, and not `num_processes`, decides which processes start.
    pub fn is_filtered(&self) -> bool {
        let filters = [keys::DEEPSPEED_INCLUSION_FILTER, keys::DEEPSPEED_EXCLUSION_FILTER];
        self.holds(when::HOSTFILE) && !filters.into_iter().all(|id| self.lacks(id))
    }

    /// The positive number of processes that is asked for.
    pub fn asked_processes(&self) -> Option<i64> {
        exported::number(self.value(keys::NUM_PROCESSES)?).filter(|count| *count >= 1)
    }

    /// The number of processes that start.
    pub fn world_size(&self) -> Option<i64> {
        self.run().world_size.or_else(|| {
            if self.holds(when::ONE_PROCESS) && self.choice(keys::DISTRIBUTED_TYPE) != Some("MULTI_CPU") {
                return self.machines();
            }
            let (asked, machines) = (self.asked_processes()?, self.machines()?);
            Some(asked - asked % machines).filter(|size| *size > 0 && !self.is_filtered())
        })
    }

    /// How it meets the launchers of the other machines, unless DeepSpeed starts those from a host file.
    pub fn rendezvous(&self) -> Option<Rendezvous> {
        let machines = self.machines()?;
        if !self.holds(when::DISTRIBUTED) || self.holds(when::HOSTFILE) {
            return None;
        }
        // The file's rdzv_backend never reaches torchrun.
        let is_static = !self.has(keys::RDZV_BACKEND)
            || !self.origin(keys::RDZV_BACKEND).is_in_script()
            || self.choice(keys::RDZV_BACKEND) == Some("static");
        let rank =
            self.known(keys::MACHINE_RANK).convert(|rank| rank.as_whole().or(rank.is_null().then_some(0)));
        Some(Rendezvous {
            launchers: Known::Is((machines, machines), self.place_for(keys::NUM_MACHINES)),
            rank: is_static.then_some(rank),
            rank_flag: "--machine_rank",
            address: self
                .known(keys::MAIN_PROCESS_IP)
                .convert(|address| address.as_text().map(str::to_owned)),
            address_flag: "--main_process_ip",
            standalone: None,
            has_fixed_port: false,
        })
    }

    /// The argument that names a DeepSpeed config.
    pub fn deepspeed_file(&self) -> Option<Argument<'_>> {
        self.given(keys::DEEPSPEED_CONFIG_FILE)
            .filter(|_| self.holds(when::DEEPSPEED) && !self.holds(when::DEEPSPEED_WITHOUT_FILE))
    }
}
