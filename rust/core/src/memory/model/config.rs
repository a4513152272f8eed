//! A `config.json`, or a section of one, read as its family's config class reads it.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;

use super::family::{Family, Field, FieldKind};
use super::formula::Scope;
use super::{GIVE_A_COUNT, Size};
use crate::error::{Error, Result};
use crate::text::brief;
use crate::typed::{Fraction, from_value};
use crate::value::{Map, Value};

pub struct Config {
    pub family: &'static Family,
    written: Map,
    /// The keys above this section, each with its dot.
    prefix: String,
    /// Transformers saves a section without the values that are defaults, so there a size may be missing.
    is_section: bool,
    settings: RefCell<HashMap<&'static str, Value>>,
    sections: RefCell<Vec<(&'static str, Rc<Config>)>>,
}

impl Config {
    pub fn of_model(written: &Map) -> Result<Self> {
        let Some(name) = model_type(written, "")? else {
            return Err(Error::config("model_type", "missing, so this is not a model's config.json"));
        };
        // Transformers loads such a file as the type that has a window for each layer.
        let name = if name == "mistral"
            && ["layer_types", "head_dim"].iter().all(|key| written.get(key).is_some_and(Value::is_truthy))
        {
            "ministral"
        } else {
            name
        };
        let family = Family::named(name).filter(|family| family.model.is_some());
        Self::new(family.ok_or_else(|| unknown_type("", name))?, written.clone(), String::new(), false)
    }

    fn new(family: &'static Family, written: Map, prefix: String, is_section: bool) -> Result<Self> {
        // Room for the settings of most models, so that the table need not grow.
        let settings = HashMap::with_capacity_and_hasher(48, Default::default()).into();
        let config = Self { family, written, prefix, is_section, settings, sections: RefCell::default() };
        if config.field("per_layer_config")?.is_truthy() && family.derived.get("per_layer_config").is_none() {
            let cause = format!("settings for single layers are not covered for this type; {GIVE_A_COUNT}");
            return Err(Error::config(config.key("per_layer_config"), cause));
        }
        Scope::of(&config).check(&family.checks)?;
        Ok(config)
    }

    /// The value that the model sees.
    pub fn setting(&self, name: &'static str) -> Result<Value> {
        self.setting_in(name, false)
    }

    /// The same for a [`Scope`], which may be quiet.
    pub fn setting_in(&self, name: &'static str, is_quiet: bool) -> Result<Value> {
        if let Some(known) = self.settings.borrow().get(name) {
            return Ok(known.clone());
        }
        let value = match self.family.derived.get(name) {
            Some(formula) => Scope { is_quiet, ..Scope::of(self) }.value(formula)?,
            None => self.field(name)?,
        };
        self.settings.borrow_mut().insert(name, value.clone());
        Ok(value)
    }

    /// The value in the file, or else the default.
    pub fn field(&self, name: &str) -> Result<Value> {
        let written = self.written.get(self.own_key(name));
        let Some(field) = self.family.fields.get(name) else {
            return Ok(written.cloned().unwrap_or(Value::Null));
        };
        match written {
            Some(Value::Null) if field.nullable => Ok(Value::Null),
            None | Some(Value::Null) if field.kind == FieldKind::Size && !self.is_section => Err(
                Error::config(self.key(name), "missing from the model's config, and a size is never guessed"),
            ),
            None | Some(Value::Null) => Ok(field.default.clone().unwrap_or(Value::Null)),
            Some(value) => checked(field, value, &self.key(name)),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.written.get(self.own_key(name)).is_some_and(|value| !value.is_null())
    }

    /// A field's path, as the file spells it.
    pub fn key(&self, name: &str) -> String {
        [&self.prefix, self.own_key(name)].concat()
    }

    fn own_key<'a>(&self, name: &'a str) -> &'a str {
        let aliases = self.family.fields.get(name).map_or(&[][..], |field| &field.aliases);
        let is_given = |alias: &&String| self.written.get(alias).is_some_and(|value| !value.is_null());
        aliases.iter().find(is_given).map_or(name, String::as_str)
    }

    pub fn section(&self, key: &'static str) -> Result<Rc<Self>> {
        if let Some((_, known)) = self.sections.borrow().iter().find(|(known, _)| *known == key) {
            return Ok(Rc::clone(known));
        }
        let section = self.family.sections.get(key).ok_or_else(|| self.unfit())?;
        let path = self.key(key);
        let given: Option<Map> = from_value(self.written.get(key).unwrap_or(&Value::Null), path.as_str())?;
        let (written, prefix) = match given {
            None if section.may_be_flat => (self.written.clone(), self.prefix.clone()),
            given => (given.unwrap_or_else(|| section.default.clone()), format!("{path}.")),
        };
        let chosen = if section.is_open { model_type(&written, &prefix)? } else { None };
        let name = chosen.unwrap_or(&section.family);
        let family = Family::named(name).ok_or_else(|| unknown_type(&prefix, name))?;
        let config = Rc::new(Self::new(family, written, prefix, true)?);
        self.sections.borrow_mut().push((key, Rc::clone(&config)));
        Ok(config)
    }

    /// The section that describes the language model, unless this one does.
    pub fn text_section(&self) -> Result<Option<Rc<Self>>> {
        self.family.sections.contains_key("text_config").then(|| self.section("text_config")).transpose()
    }

    /// The error for a section whose family cannot stand in its place.
    pub fn unfit(&self) -> Error {
        Error::config(
            self.key("model_type"),
            format!("this type is not covered in this place; {GIVE_A_COUNT}"),
        )
    }
}

fn model_type<'a>(written: &'a Map, prefix: &str) -> Result<Option<&'a str>> {
    from_value(written.get("model_type").unwrap_or(&Value::Null), format!("{prefix}model_type").as_str())
}

fn unknown_type(prefix: &str, name: &str) -> Error {
    let cause =
        format!("\"{}\" is not covered (docs/models.md lists the types); {GIVE_A_COUNT}", brief(name));
    Error::config(format!("{prefix}model_type"), cause)
}

fn checked(field: &Field, value: &Value, key: &str) -> Result<Value> {
    Ok(match field.kind {
        FieldKind::Size | FieldKind::Positive => Value::Int(from_value::<Size>(value, key)?.0 as i64),
        FieldKind::Whole => Value::Int(from_value(value, key)?),
        FieldKind::Number => from_value::<f64>(value, key).map(|_| value.clone())?,
        FieldKind::Fraction => Value::Float(from_value::<Fraction>(value, key)?.0),
        FieldKind::Flag => Value::Bool(from_value(value, key)?),
        FieldKind::Text => from_value::<&str>(value, key).map(|_| value.clone())?,
        FieldKind::List => from_value::<Vec<Value>>(value, key).map(|_| value.clone())?,
        FieldKind::Any => value.clone(),
    })
}
