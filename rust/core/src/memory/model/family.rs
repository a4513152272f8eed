//! The generated data: a row for each family of models, and the modules that families share.
//!
//! docs/architecture.md describes the rows. Each is a line of its own, parsed when it is first needed.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::typed::from_value;
use crate::value::{Map, Value};

static FAMILIES: Rows<Family> = Rows::new(include_str!("../../../data/models/families.json"), typed);
static MODULES: Rows<Module> = Rows::new(include_str!("../../../data/models/modules.json"), typed);

/// A config class of Transformers, and the models that are built from it. Each `Value` is a formula.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Family {
    /// The whole model with its output layer. A tower has none.
    pub model: Option<Value>,
    /// The model without an output layer, as another model includes it.
    pub base: Option<Value>,
    /// The paths of the language model and of the output layer in the whole model.
    pub language: String,
    pub head: String,
    /// Whether the output layer shares the embedding's weights.
    pub tied: Option<Value>,
    pub fields: BTreeMap<String, Field>,
    /// The settings that the config class works out from its fields.
    pub derived: Map,
    /// The configs inside this one.
    pub sections: BTreeMap<String, Section>,
    pub checks: Vec<Value>,
    /// The modules that PEFT adapts unless it is told which.
    pub lora_targets: Vec<String>,
    pub lora_skips_towers: bool,
    /// The modules that PEFT refuses to adapt, because a kernel uses their weights without calling them.
    pub lora_refused: Vec<String>,
    /// What an expert's gate, up and down projections were called while they were linear layers.
    pub expert_names: Option<[String; 3]>,
    /// What it cannot run with: `flash_attention`, `checkpointing` or `images`.
    pub lacks: Vec<String>,
}

/// A key of `config.json`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Field {
    pub kind: FieldKind,
    pub default: Option<Value>,
    /// A null is a value of its own, and does not stand for the default.
    pub nullable: bool,
    /// Other keys for it, which win.
    pub aliases: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum FieldKind {
    /// One of the sizes that every published config states.
    Size,
    Positive,
    Whole,
    Number,
    Fraction,
    Flag,
    Text,
    List,
    #[default]
    Any,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Section {
    pub family: String,
    /// The section's `model_type` may choose another family.
    pub is_open: bool,
    /// What stands for the section if it is left out.
    pub default: Map,
    /// Older files have the section's keys at the top.
    pub may_be_flat: bool,
}

/// A PyTorch module.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Module {
    /// Its own parameters, and the modules inside it.
    pub parts: Map,
    pub checks: Vec<Value>,
    /// Each is a program, the number of its arguments that are passed by position, and its settings.
    pub passes: Vec<Value>,
    pub role: Role,
}

/// What kind of module it is, where that changes how it runs.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Other,
    /// A language model or a tower.
    Model,
    /// Checkpointing and FSDP take it as a unit.
    Layer,
    RmsNorm,
    Experts,
}

impl Family {
    pub fn named(name: &str) -> Option<&'static Self> {
        FAMILIES.get(name)
    }

    /// No row is parsed for this.
    pub fn names() -> impl Iterator<Item = &'static str> {
        FAMILIES.names()
    }
}

impl Module {
    pub fn named(name: &str) -> &'static Self {
        MODULES.get(name).unwrap_or_else(|| panic!("the data has no module {name}"))
    }
}

pub fn typed<T: DeserializeOwned>(name: &str, row: Value) -> T {
    from_value(&row, name).unwrap_or_else(|error| panic!("a faulty row: {error}"))
}

struct Row<T> {
    name: &'static str,
    text: &'static str,
    parsed: OnceLock<Box<T>>,
}

/// A file with one line for each row, sorted by name.
pub struct Rows<T> {
    file: &'static str,
    parse: fn(&'static str, Value) -> T,
    rows: OnceLock<Vec<Row<T>>>,
}

impl<T> Rows<T> {
    pub const fn new(file: &'static str, parse: fn(&'static str, Value) -> T) -> Self {
        Self { file, parse, rows: OnceLock::new() }
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        let rows = self.rows();
        let row = &rows[rows.binary_search_by_key(&name, |row| row.name).ok()?];
        let parse = || (self.parse)(row.name, serde_json::from_str(row.text).expect("a row is JSON"));
        Some(row.parsed.get_or_init(|| Box::new(parse())))
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.rows().iter().map(|row| row.name)
    }

    fn rows(&self) -> &[Row<T>] {
        let row = |line: &'static str| {
            let (name, text) = line.strip_prefix('"')?.split_once('"')?;
            Some(Row { name, text: text.trim_matches([':', ',']), parsed: OnceLock::new() })
        };
        self.rows.get_or_init(|| self.file.lines().filter_map(row).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::{FAMILIES, MODULES};

    #[test]
    fn every_row_is_well_formed() {
        assert!(FAMILIES.names().all(|name| FAMILIES.get(name).is_some()));
        assert!(MODULES.names().all(|name| MODULES.get(name).is_some()));
    }
}
