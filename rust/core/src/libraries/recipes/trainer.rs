//! The arguments that a framework gives the Trainer.

use super::startup::{self, Surroundings};
use super::{Framework, Given, Recipe};
use crate::finding::{Holder, Known, Origin};
use crate::libraries::argparse::{Flag, FlagType};
use crate::libraries::transformers::Arguments;
use crate::map;
use crate::schema::{Key, ValueType};
use crate::value::{Map, Value};

/// The Trainer's `fsdp` for what the frameworks call FSDP.
const SHARDED: &str = "full_shard auto_wrap";

/// What a recipe's `deepspeed` stands for.
#[derive(Debug)]
pub enum DeepSpeedChoice<'a> {
    /// A file's name, or JSON in its place.
    Named(&'a str),
    /// A section of the recipe itself.
    Section(&'a Map),
    /// What matters of a config that ships with the framework.
    Preset(Map),
}

impl Recipe {
    /// Sets the Trainer's arguments, each with the origin of the key behind it. Those that are set already stay.
    pub fn lay_under(&self, arguments: &mut Arguments) {
        let set: Vec<_> = arguments.entries().iter().map(|entry| entry.key.id).collect();
        let mut put = |key: &Key, value: Known<Value>, origin: &Origin| {
            if !set.contains(&key.id) {
                arguments.set_known(key.id, value, origin.clone());
            }
        };
        for given in &self.given {
            if let Some((key, value)) = self.as_argument(given) {
                put(key, value, &given.origin);
            }
        }
        // Axolotl switches FSDP on by its section, whose keys it hands to Accelerate and not to the Trainer.
        let sharded = self.get("fsdp_config").filter(|given| {
            self.framework == Framework::Axolotl && given.value.value().is_some_and(Value::is_truthy)
        });
        if let Some((given, key)) = sharded.zip(self.trainer_schema.find("fsdp")) {
            let origin = given.origin.clone().derived();
            put(key, self.if_fitting(key, Some(SHARDED.into()), &origin), &origin);
        }
        for (key, value) in self.framework_defaults() {
            let origin = Origin::new(Holder::Library(self.framework.title()), key.name);
            put(key, self.if_fitting(key, value, &origin), &origin);
        }
    }

    fn as_argument(&self, given: &Given) -> Option<(&'static Key, Known<Value>)> {
        let own = self.own_key(&given.name);
        let renamed = own.and_then(|key| self.trainer_schema.find(key.facts.text("trainer")?));
        let key = renamed.or_else(|| self.trainer_key(&given.name))?;
        let Known::Is(value, origin) = &given.value else { return Some((key, given.value.clone())) };
        if let Some(meant) = self.misread(given) {
            return Some((key, Known::Is(meant, origin.clone())));
        }
        // Axolotl drops fp16 beside bf16. Upstream: `resolve_dtype` in utils/config/__init__.py.
        let has_bf16 = self.value("bf16").and_then(Value::as_bool) == Some(true);
        if self.framework == Framework::Axolotl && key.name == "fp16" && has_bf16 {
            return Some((key, Known::Is(false.into(), origin.clone().derived())));
        }
        let converts_text = matches!(self.framework, Framework::Trl | Framework::Axolotl);
        if value.is_null() && converts_text {
            return None;
        }
        // TRL's parser converts text as it would a flag's, and so does Axolotl's schema.
        let converted = Flag::of_key(key)
            .filter(|flag| converts_text && flag.flag_type != FlagType::Text && key.kind != ValueType::Any)
            .and_then(|flag| flag.convert_one(value.as_text()?).ok());
        let value = converted.unwrap_or_else(|| value.clone());
        Some(match own {
            // The framework has checked this key, and may have choices of its own for it.
            Some(_) if self.framework == Framework::Swift && key.name == "fsdp" => {
                let words = value.is_truthy().then(|| SHARDED.into());
                (key, Known::Is(words.unwrap_or(value), origin.clone().derived()))
            }
            Some(_) => (key, self.if_fitting(key, Some(value), origin)),
            // The program is not known, and a section or a list shows that it has a key of its own under this name.
            None if self.framework == Framework::Trl && value.depth() > 0 && key.read(&value).is_err() => {
                (key, Known::unknown(format!("the recipe gives {} a type of its own", key.name)))
            }
            None => (key, Known::Is(value, origin.clone())),
        })
    }

    /// What the author means by an argument of the Trainer that reaches it as something which it fails on.
    ///
    /// PyYAML reads `no` as false, and `1e-4` as text, which LLaMA-Factory hands on as it is.
    pub fn misread(&self, given: &Given) -> Option<Value> {
        let is_handed_on = self.own_key(&given.name).is_none()
            && self.program_keys.is_empty()
            && self.framework != Framework::Swift;
        let key = self.trainer_key(&given.name).filter(|_| is_handed_on)?;
        match (given.value.value()?, key.kind) {
            (Value::Bool(false), ValueType::Choice) => {
                Some("no".into()).filter(|no| key.choices.contains(no))
            }
            (text @ Value::Text(_), ValueType::Int | ValueType::Float)
                if self.framework == Framework::LlamaFactory =>
            {
                key.respelt(text)
            }
            _ => None,
        }
    }

    fn if_fitting(&self, key: &Key, value: Option<Value>, origin: &Origin) -> Known<Value> {
        match value.filter(|value| key.read(value).is_ok()) {
            Some(value) => Known::Is(value, origin.clone()),
            None => Known::unknown(format!("{} chooses {} as it starts", self.framework.title(), key.name)),
        }
    }

    fn is_missing_a_setting(&self) -> bool {
        let is_old_name = |name: &str| self.trainer_schema.library.lifetime(name).is_some();
        self.framework != Framework::Axolotl
            && self.unknown().any(|given| !is_old_name(&given.name) || given.name == "evaluation_strategy")
    }

    /// The arguments that are not written, with the values that the framework gives them if those are known.
    fn framework_defaults(&self) -> Vec<(&'static Key, Option<Value>)> {
        let is_unset = |name: &str| self.value(name).map_or(self.get(name).is_none(), Value::is_null);
        match self.framework {
            // A name that is misspelt may be meant for any of them.
            _ if self.may_have_more.is_some() || self.is_missing_a_setting() => Vec::new(),
            Framework::Swift => {
                let outcome = startup::follow(self, &Surroundings::default());
                let keys = self.trainer_schema.keys().filter(|key| self.get(key.name).is_none());
                keys.filter_map(|key| {
                    let own_default = self.own_key(key.name).map(|own| Some(own.default.clone()));
                    let value = outcome
                        .changed(key.name)
                        .or(own_default)
                        .or_else(|| key.facts.get("default").cloned().map(Some))?;
                    Some((key, value))
                })
                .map(|(key, value)| {
                    (key, value.filter(|_| key.name != "fsdp_config" || self.get("fsdp").is_none()))
                })
                .collect()
            }
            Framework::Axolotl => (self.keys().filter(|key| is_unset(key.name)))
                .filter_map(|own| {
                    let key = self.trainer_schema.find(own.facts.text("trainer")?)?;
                    // With `batch_size`, the steps follow from it.
                    let is_plain =
                        matches!(own.default, Value::Int(_) | Value::Float(_)) && is_unset("batch_size");
                    (own.name != "deepspeed").then(|| (key, is_plain.then(|| own.default.clone())))
                })
                .collect(),
            Framework::LlamaFactory => {
                (self.trainer_schema.keys().filter(|key| self.get(key.name).is_none()))
                    .filter_map(|key| Some((key, Some(key.facts.get("default")?.clone()))))
                    .collect()
            }
            Framework::Trl => Vec::new(),
        }
    }

    /// The DeepSpeed config that the recipe asks for, with where it does so.
    pub fn deepspeed(&self) -> Option<(DeepSpeedChoice<'_>, &Origin)> {
        let given = self.get("deepspeed")?;
        let choice = match given.value.value()? {
            Value::Map(section) if !section.is_empty() => DeepSpeedChoice::Section(section),
            Value::Text(name) if !name.is_empty() => {
                self.preset(name).map_or(DeepSpeedChoice::Named(name), DeepSpeedChoice::Preset)
            }
            _ => return None,
        };
        Some((choice, &given.origin))
    }

    /// The names that ms-swift takes in place of a DeepSpeed file.
    pub fn preset_names(&self) -> Vec<&'static str> {
        self.schema().map(|schema| schema.names_in("presets").collect()).unwrap_or_default()
    }

    fn preset(&self, name: &str) -> Option<Map> {
        let facts = self.schema()?.row("presets", name);
        let stage = facts.get("stage")?.clone();
        let mut zero = map! {"stage" => stage.clone()};
        for part in facts.texts("to_cpu") {
            zero = zero.with(part, Some(map! {"device" => "cpu"}.into()));
        }
        if stage == Value::Int(3) {
            zero = zero.with("stage3_gather_16bit_weights_on_model_save", Some(true.into()));
        }
        Some(map! {
            "train_batch_size" => "auto",
            "train_micro_batch_size_per_gpu" => "auto",
            "gradient_accumulation_steps" => "auto",
            "gradient_clipping" => "auto",
            "fp16" => map! {"enabled" => "auto"},
            "bf16" => map! {"enabled" => "auto"},
            "zero_optimization" => zero,
        })
    }
}
