//! FSDP as the Trainer's own arguments set it up.
//!
//! Upstream: `TrainingArguments._process_fsdp_args` in training_args.py, and `__post_init__` before that.

use super::{Arguments, changes};
use crate::finding::Origin;
use crate::read::{Reader, parse};
use crate::schema::exported;
use crate::value::{Map, Value};

pub struct TrainerFsdp<'a> {
    arguments: &'a Arguments,
    /// The words of `fsdp`. There are none if it is simply true.
    pub words: Vec<&'a str>,
    /// The content of `fsdp_config`, if that is known.
    config: Option<Map>,
    /// The file that holds it.
    file: Option<&'a Origin>,
}

impl<'a> TrainerFsdp<'a> {
    /// `None` unless `fsdp` is known to be on. `file` is what `fsdp_config` names.
    pub fn of(arguments: &'a Arguments, file: Option<&'a (Map, Origin)>) -> Option<Self> {
        let words = match arguments.value("fsdp").filter(|fsdp| fsdp.is_truthy())? {
            Value::Text(words) => words.split_whitespace().collect(),
            Value::List(words) => words.iter().filter_map(Value::as_text).collect(),
            _ => Vec::new(),
        };
        let config = match (file, arguments.value("fsdp_config")) {
            (Some((config, _)), _) | (None, Some(Value::Map(config))) => Some(config.clone()),
            (None, Some(Value::Text(json))) => {
                parse(json, Reader::StrictJson).ok().map(|document| document.config)
            }
            (None, Some(Value::Null)) => Some(Map::default()),
            _ => None,
        };
        Some(Self { arguments, words, config, file: file.map(|(_, origin)| origin) })
    }

    /// The words that this release takes.
    pub fn choices(&self) -> Vec<&'static str> {
        let mut words = vec!["full_shard", "shard_grad_op", "no_shard", "offload", "auto_wrap"];
        if self.arguments.since(changes::HYBRID_SHARDING) {
            words.extend(["hybrid_shard", "hybrid_shard_zero2"]);
        }
        words
    }

    /// A key of the config, named without its prefix, and where it is written.
    pub fn setting(&self, name: &str) -> Option<(Value, Origin)> {
        let (config, prefixed) = (self.config.as_ref()?, format!("fsdp_{name}"));
        let is_bare_read = self.arguments.since(changes::FSDP_PREFIX_OPTIONAL) || name == "xla";
        let key = if config.get(&prefixed).is_some() || !is_bare_read { prefixed.as_str() } else { name };
        let origin = self
            .file
            .map_or_else(|| self.arguments.origin_named("fsdp_config").derived(), |file| file.child(key));
        Some((config.get(key).filter(|value| !value.is_null())?.clone(), origin))
    }

    /// Whether a switch of the config is on, if the config is known.
    pub fn is_on(&self, name: &str) -> Option<bool> {
        self.config.as_ref().map(|_| self.setting(name).is_some_and(|(value, _)| value.is_truthy()))
    }

    /// The version of FSDP, in a release that has both.
    pub fn version(&self) -> Option<i64> {
        self.config.as_ref()?;
        self.setting("version").map_or(Some(2), |(version, _)| exported::evident_integer(&version))
    }

    /// Where a least size of the layers to wrap is asked for.
    pub fn least_size(&self) -> Option<Origin> {
        let is_positive = |size: &Value| size.as_number().is_some_and(|size| size > 0.0);
        self.given_both_ways("min_num_params").find(|(size, _)| is_positive(size)).map(|(_, origin)| origin)
    }

    /// The classes to wrap, each with the place that names it.
    pub fn classes(&self) -> Vec<(String, Origin)> {
        let mut classes = Vec::new();
        for (value, origin) in self.given_both_ways("transformer_layer_cls_to_wrap") {
            let texts =
                value.as_list().unwrap_or(std::slice::from_ref(&value)).iter().filter_map(Value::as_text);
            classes.extend(
                texts.flat_map(|names| names.split(',')).map(|name| (name.to_owned(), origin.clone())),
            );
        }
        classes
    }

    pub fn wraps_by_class(&self) -> bool {
        if self.arguments.since(changes::FSDP_2_BY_DEFAULT) {
            self.setting("auto_wrap_policy")
                .is_none_or(|(policy, _)| policy.as_text() == Some("TRANSFORMER_BASED_WRAP"))
        } else {
            self.words.contains(&"auto_wrap") && self.least_size().is_none()
        }
    }

    /// A setting as a key of the config, and as the argument that older releases also have for it.
    fn given_both_ways(&self, name: &str) -> impl Iterator<Item = (Value, Origin)> {
        let argument = format!("fsdp_{name}");
        let older = self
            .arguments
            .given(&argument)
            .map(|value| (value.clone(), self.arguments.origin_named(&argument)));
        self.setting(name).into_iter().chain(older)
    }
}
