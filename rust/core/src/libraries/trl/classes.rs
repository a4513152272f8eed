//! TRL's config classes, and the programs that it ships.

use super::{TRL, changes};
use crate::libraries::argparse::Declared;
use crate::map;
use crate::schema::{Key, Schema};
use crate::value::Value;

/// One dataclass in one release.
#[derive(Clone, Copy, Debug)]
pub struct Class {
    pub schema: &'static Schema,
    key: &'static Key,
}

impl Class {
    /// The class in this release. If the release lacks it, no program can import it from there, and the nearest
    /// release that has it stands in.
    pub fn named(name: &str, release: &'static Schema) -> Option<Self> {
        if let Some(key) = release.find(name) {
            return Some(Self { schema: release, key });
        }
        let (first, gone) = TRL.lifetime(name)?;
        let schema = match gone {
            Some(gone) if release.version >= gone => {
                TRL.nearest(*TRL.versions().iter().rfind(|version| **version < gone)?).schema
            }
            _ => TRL.nearest(first).schema,
        };
        Some(Self { schema, key: schema.find(name)? })
    }

    /// The names of the class and of its bases, the class first.
    pub fn lineage(self) -> Vec<&'static str> {
        let above = |name: &'static str| match self.schema.find(name) {
            Some(key) if name != self.key.name => Self { key, ..self }.lineage(),
            _ => vec![name],
        };
        [self.key.name].into_iter().chain(self.key.facts.texts("bases").flat_map(above)).collect()
    }

    pub fn derives_from(self, base: &str) -> bool {
        self.lineage().contains(&base)
    }

    /// The fields that TRL declares, from the last base on, so that a later one replaces an earlier one.
    pub fn fields(self) -> impl Iterator<Item = &'static Key> {
        let classes = self.lineage().into_iter().rev().filter_map(move |name| self.schema.find(name));
        classes.flat_map(Key::children).map(move |id| self.schema.key(id))
    }
}

/// What one of TRL's own programs declares, such as `sft` for `trl.scripts.sft`.
pub fn program(name: &str, release: &'static Schema) -> Option<Declared> {
    let method = match name {
        "sft" | "dpo" | "grpo" | "kto" | "rloo" => name.to_uppercase(),
        "reward" => "Reward".to_owned(),
        _ => return None,
    };
    let since = |first| release.version >= first;
    let own_arguments = if matches!(name, "grpo" | "rloo") { method.as_str() } else { "" };
    let mut classes = vec![
        format!("trl.{own_arguments}ScriptArguments"),
        format!("trl.{method}Config"),
        "trl.ModelConfig".to_owned(),
    ];
    classes.extend(since(changes::PROGRAMS_DROP_UNKNOWN).then(|| "trl.DatasetMixtureConfig".to_owned()));
    let drops =
        since(if name == "sft" { changes::SFT_DROPS_UNKNOWN } else { changes::PROGRAMS_DROP_UNKNOWN });
    let one = |text: &str| vec![Value::from(text)];
    Some(Declared(map! {
        "found" => true,
        "library_classes" => classes.into_iter().map(Value::from).collect::<Vec<_>>(),
        "ignores_unknown" => drops && !since(changes::PROGRAMS_REFUSE_UNKNOWN),
        "ignores_unknown_keys" => drops,
        "reads_config_file" => one("--config"),
        "trains_with" => one("transformers"),
        "calls_train" => "unconditional",
    }))
}
