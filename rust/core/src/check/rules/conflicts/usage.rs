//! Which packages a launch runs, and which of a conflict's conditions it meets.

use std::cell::Cell;

use crate::finding::Origin;
use crate::launch::{Launch, LaunchOptions, LauncherKind};
use crate::libraries::accelerate::when;
use crate::libraries::conflicts::Certainty::{self, Likely, No, Sure};
use crate::libraries::conflicts::models::Model;
use crate::libraries::conflicts::{Condition, Conflict, Kind, Stack};
use crate::libraries::deepspeed::{Host, keys};
use crate::libraries::recipes::{Framework, Recipe};
use crate::libraries::transformers::fsdp::TrainerFsdp;
use crate::value::Value;

/// The names under which programs and frameworks take their model.
const MODEL_NAMES: [&str; 3] = ["model_name_or_path", "base_model", "model"];

/// The packages that count even where nothing lists them, if the launch is sure to run them.
const USUAL: [&str; 6] = ["trl", "peft", "transformers", "accelerate", "deepspeed", "torch"];

/// The switches for LoRA that programs often have. Only the name says what they do.
const LORA_SWITCHES: [&str; 4] = ["use_peft", "use_lora", "lora_enable", "lora"];

pub(super) struct Usage<'a> {
    launch: &'a Launch,
    options: &'a LaunchOptions,
    /// The packages that it runs only because another imports them.
    loaded: Vec<(&'static str, Certainty)>,
    last_asked: Cell<Option<(&'static str, Certainty)>>,
}

impl<'a> Usage<'a> {
    /// How a launch uses its packages, and their releases.
    pub fn of(launch: &'a Launch, options: &'a LaunchOptions) -> (Self, Stack) {
        let mut usage = Self { launch, options, loaded: Vec::new(), last_asked: Cell::default() };
        let stack = launch
            .stack(options, |package| USUAL.contains(&package.name) && usage.runs(package.name) == Sure);
        // A package comes before those that it imports, apart from PEFT, which imports nothing optional.
        for load in stack.had().filter(|each| each.kind == Kind::Load) {
            usage.loaded.push((load.object().name, usage.reach(load)));
            usage.last_asked.take();
        }
        (usage, stack)
    }

    /// Whether the launch gets to a conflict, given its releases.
    pub fn reach(&self, conflict: &Conflict) -> Certainty {
        let runs = self.runs_as_remembered(conflict.subject().name);
        if runs == No || conflict.unless.iter().any(|each| self.meets(each) == Sure) {
            return No;
        }
        let still = |so_far: Certainty, each| Some(so_far.min(self.meets(each))).filter(|now| *now > No);
        conflict.when.iter().try_fold(runs, still).unwrap_or(No)
    }

    /// Conflicts come package by package, so remembering the last answer spares nearly all the work.
    fn runs_as_remembered(&self, package: &'static str) -> Certainty {
        let known = self.last_asked.get().filter(|(name, _)| *name == package);
        let runs = known.map_or_else(|| self.runs(package), |(_, runs)| runs);
        self.last_asked.set(Some((package, runs)));
        runs
    }

    fn runs(&self, package: &str) -> Certainty {
        let direct = match package {
            "transformers" => self.trainer().max(self.own_loop().min(Likely)),
            "accelerate" => self
                .trainer()
                .max(self.own_loop())
                .max(Certainty::of(self.launcher() == Some(LauncherKind::Accelerate))),
            "deepspeed" => {
                Certainty::of(self.has_deepspeed() || self.launcher() == Some(LauncherKind::DeepSpeed))
            }
            "trl" => self.trains_by(|_| true),
            "peft" => self.lora(),
            "bitsandbytes" => self.four_bits().max(self.lora()),
            "torch" => Sure,
            _ => Certainty::of(self.framework() == Some(package)),
        };
        self.loaded
            .iter()
            .filter(|(name, _)| *name == package)
            .fold(direct, |most, (_, loaded)| most.max(*loaded))
    }

    fn meets(&self, condition: &Condition) -> Certainty {
        let (launch, deepspeed) = (self.launch, self.launch.deepspeed_settings());
        let is_one = |value: Option<&str>| value.map(|value| condition.allows(value));
        let is_so = match condition.name.as_str() {
            "trainer" if !condition.is_negated => return self.trainer(),
            "own_loop" => return self.own_loop(),
            "lora" if !condition.is_negated => return self.lora(),
            "trl" => return self.trains_by(|method| condition.allows(method)),
            "4bit" => return self.four_bits(),
            // Few shard a model over one process, so an unknown number is likely more.
            "several_processes" => return launch.world_size().map_or(Likely, |size| Certainty::of(size > 1)),
            "lora" => Some(self.lora() > No),
            "deepspeed" => self.fact_or_setting(self.has_deepspeed(), "deepspeed"),
            "fsdp" => self.fact_or_setting(self.fsdp_version().is_some(), "fsdp"),
            "fsdp2" => self.fsdp_version().unwrap_or(Some(0)).map(|version| version == 2),
            "zero_stage" => {
                let written = deepspeed.and_then(|each| each.stage()).map(|stage| stage.to_string());
                is_one(written.as_deref().or_else(|| self.stage_of_preset()))
            }
            "auto_prefetch" if self.stage_of_preset() == Some("3") => Some(true),
            "auto_prefetch" => launch.deepspeed.as_ref().map(|config| {
                let size = config
                    .config
                    .get("zero_optimization")
                    .and_then(|zero| zero.child("stage3_prefetch_bucket_size"));
                size.and_then(Value::as_text) == Some("auto")
            }),
            "own_optimizer" => launch.deepspeed.as_ref().map(|each| each.config.get("optimizer").is_some()),
            "own_scheduler" => launch.deepspeed.as_ref().map(|each| each.config.get("scheduler").is_some()),
            "offloads_optimizer" => deepspeed.and_then(|each| each.offloads_optimizer()),
            "accumulates" => {
                let given = || self.setting("gradient_accumulation_steps")?.as_whole();
                deepspeed.and_then(|each| each.int(keys::ACCUMULATION)).or_else(given).map(|steps| steps > 1)
            }
            "launcher" => is_one(self.launcher().map(LauncherKind::name)),
            "framework" => is_one(self.framework()),
            "model_type" => is_one(model(launch).map(|(model, _)| model.model_type).as_deref()),
            "round_hidden_size" => {
                let config = launch.trainer_files.model_config.as_ref();
                config
                    .and_then(|(config, _)| config.get("hidden_size")?.as_whole())
                    .map(|size| size % 10 == 0)
            }
            name => match name.strip_prefix('$') {
                Some(variable) => self.is_switched_on(variable),
                None => self.setting(name).map(|value| matches(value, condition)),
            },
        };
        Certainty::of(is_so == Some(!condition.is_negated))
    }

    fn fact_or_setting(&self, is_so: bool, name: &str) -> Option<bool> {
        if is_so { Some(true) } else { self.setting(name).map(Value::is_truthy) }
    }

    /// The value of an argument, written or by default, if it is known.
    fn setting(&self, name: &str) -> Option<&'a Value> {
        let launch = self.launch;
        if let Some(recipe) = &launch.recipe {
            if let Some(given) = recipe.get(name) {
                return given.value.value();
            }
            if let Some(key) = recipe.own_key(name) {
                return recipe.may_have_more.is_none().then_some(&key.default);
            }
        }
        let of_trainer =
            || launch.trainer.as_deref().filter(|each| each.schema.find(name).is_some())?.value(name);
        of_trainer()
            .or_else(|| launch.trl.as_deref()?.value(name).filter(|value| !value.is_null()))
            .or_else(|| launch.invocation.as_deref()?.program_flags.get(name)?.value.value())
    }

    fn text(&self, name: &str) -> Option<&'a str> {
        self.setting(name)?.as_text()
    }

    fn is_switched_on(&self, variable: &str) -> Option<bool> {
        let is_yes = |text: &str| ["1", "true", "y"].contains(&text.to_lowercase().as_str());
        match &self.launch.invocation {
            Some(invocation) => {
                invocation.command.exported(variable).map_or(Some(false), |word| word.known().map(is_yes))
            }
            None => Some(self.options.env.iter().any(|(name, value)| name == variable && is_yes(value))),
        }
    }

    fn launcher(&self) -> Option<LauncherKind> {
        let started_by = self.launch.invocation.as_deref().map(|invocation| invocation.launcher);
        started_by.or(self.launch.accelerate.as_deref().map(|_| LauncherKind::Accelerate))
    }

    fn framework(&self) -> Option<&'static str> {
        Some(self.launch.recipe.as_deref()?.framework.library()?.package)
    }

    fn trainer(&self) -> Certainty {
        if self.launch.recipe.as_deref().is_some_and(Recipe::is_for_megatron) {
            return No;
        }
        Certainty::of(self.launch.trainer.is_some() || self.launch.recipe.is_some())
            .max(self.hosted_by(Host::Transformers))
    }

    fn own_loop(&self) -> Certainty {
        let is_seen =
            self.launch.program.as_deref().is_some_and(|program| program.host == Some(Host::Accelerate));
        if self.launch.trainer.is_some() {
            No
        } else {
            Certainty::of(is_seen).max(self.hosted_by(Host::Accelerate))
        }
    }

    /// Whether a library reads the DeepSpeed config, as the caller says or the config suggests.
    fn hosted_by(&self, host: Host) -> Certainty {
        match self.launch.deepspeed_settings() {
            Some(_) if self.options.host == Some(host) => Sure,
            Some(settings) if settings.host() == host => Likely,
            _ => No,
        }
    }

    fn has_deepspeed(&self) -> bool {
        self.launch.deepspeed.is_some()
            || self.launch.accelerate.as_deref().is_some_and(|launcher| launcher.holds(when::DEEPSPEED))
            || self.launch.program.as_deref().is_some_and(|program| program.host == Some(Host::DeepSpeed))
            || self.launch.trainer.as_deref().is_some_and(|trainer| trainer.is_true("deepspeed"))
            || self.stage_of_preset().is_some()
    }

    /// The stage in the name of one of ms-swift's own DeepSpeed configs, such as `zero2_offload`.
    fn stage_of_preset(&self) -> Option<&'a str> {
        let is_preset = self.framework() == Some("ms-swift") && self.launch.deepspeed.is_none();
        self.text("deepspeed").filter(|_| is_preset)?.trim_end_matches("_offload").strip_prefix("zero")
    }

    /// None without FSDP, and then its version if that is known.
    fn fsdp_version(&self) -> Option<Option<i64>> {
        if let Some(launcher) =
            self.launch.accelerate.as_deref().filter(|launcher| launcher.holds(when::FSDP))
        {
            return Some(Some(1 + i64::from(launcher.holds(when::FSDP_2))));
        }
        let config = self.launch.trainer_files.fsdp_config.as_ref();
        TrainerFsdp::of(self.launch.trainer.as_deref()?, config).map(|fsdp| fsdp.version())
    }

    fn lora(&self) -> Certainty {
        let is_on = |name: &&str| self.setting(name).is_some_and(Value::is_truthy);
        let is_lora = |names: &[&str]| {
            names.iter().find_map(|name| self.text(name)).is_some_and(|kind| kind.ends_with("lora"))
        };
        let given =
            |name: &&str| self.launch.recipe.as_deref().is_some_and(|recipe| recipe.get(name).is_some());
        match self.launch.recipe.as_deref().map(|recipe| recipe.framework) {
            Some(Framework::LlamaFactory) => Certainty::of(is_lora(&["finetuning_type"])),
            Some(Framework::Axolotl) => Certainty::of(is_lora(&["adapter"])),
            Some(Framework::Swift) if given(&"train_type") => Certainty::of(is_lora(&["train_type"])),
            Some(Framework::Swift) => Certainty::of(is_lora(&["tuner_type", "train_type"])),
            _ if self.launch.trl.is_some() && is_on(&"use_peft") => Sure,
            _ if LORA_SWITCHES.iter().any(is_on) => Likely,
            _ if library_calls(self.launch).any(|name| name == "peft.get_peft_model") => {
                let has_switch = LORA_SWITCHES.iter().any(|name| {
                    self.launch.program.iter().any(|program| program.flags.stored_as(name).is_some())
                });
                if has_switch { No } else { Likely }
            }
            _ => No,
        }
    }

    fn four_bits(&self) -> Certainty {
        let has_four = |name| self.setting(name).and_then(Value::as_whole) == Some(4);
        let by_bitsandbytes =
            |name| self.text(name).is_none_or(|method| ["bnb", "bitsandbytes"].contains(&method));
        Certainty::of(
            self.setting("load_in_4bit").is_some_and(Value::is_truthy)
                || has_four("quantization_bit") && by_bitsandbytes("quantization_method")
                || has_four("quant_bits") && by_bitsandbytes("quant_method"),
        )
    }

    /// Whether a trainer of TRL runs whose method, such as `SFT`, is wanted. One of several may lie on another branch.
    fn trains_by(&self, is_wanted: impl Fn(&str) -> bool) -> Certainty {
        let classes = self.launch.program.iter().flat_map(|program| program.declared.library_classes());
        let names = classes.chain(library_calls(self.launch)).filter_map(|name| name.strip_prefix("trl."));
        let methods: Vec<_> = (names
            .filter_map(|name| name.strip_suffix("Trainer").or(name.strip_suffix("Config"))))
        .filter(|method| !["Model", "DatasetMixture"].contains(method))
        .collect();
        match methods.iter().filter(|method| is_wanted(method)).count() {
            0 => No,
            count if count == methods.len() => Sure,
            _ => Likely,
        }
    }
}

fn library_calls(launch: &Launch) -> impl Iterator<Item = &str> {
    launch.program.iter().flat_map(|program| program.declared.library_calls())
}

fn matches(value: &Value, condition: &Condition) -> bool {
    match value {
        _ if condition.values.is_empty() => value.is_truthy() && value.as_text() != Some("None"),
        Value::Text(text) => condition.allows(text),
        // YAML reads a bare `no` as false.
        Value::Bool(false) => condition.allows("false") || condition.allows("no"),
        other => condition.allows(&other.to_string()),
    }
}

/// Whether the program is a framework's own, or one of TRL's.
pub(super) fn runs_framework(launch: &Launch) -> bool {
    let program =
        launch.invocation.as_deref().and_then(|invocation| invocation.program.as_ref()?.name.value());
    launch.recipe.as_deref().is_some_and(|recipe| recipe.framework != Framework::Trl)
        || program.is_some_and(|name| name.starts_with("trl"))
}

/// The model, with the place that says which it is.
pub(super) fn model(launch: &Launch) -> Option<(Model, Origin)> {
    if let Some((config, file)) = &launch.trainer_files.model_config {
        return Some((Model::of_config(config)?, file.child("model_type")));
    }
    let of_recipe = |name| launch.recipe.as_deref()?.get(name).map(|given| (&given.value, &given.origin));
    let of_flag =
        |name| launch.invocation.as_deref()?.program_flags.get(name).map(|flag| (&flag.value, &flag.origin));
    let (name, origin) =
        MODEL_NAMES.into_iter().find_map(|name| of_recipe(name).or_else(|| of_flag(name)))?;
    Some((Model::on_hub(name.value()?.as_text()?)?, origin.clone()))
}
