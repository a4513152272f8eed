//! Reads the table. Its keys are named after the flags, and its paths count from its file.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use super::{Patterns, PerFileIgnores, Project};
use crate::check::{CheckOptions, Rule, rules};
use crate::error::{Error, Result};
use crate::launch::{LaunchOptions, Versions};
use crate::libraries::deepspeed::batch::positive;
use crate::libraries::deepspeed::{DEEPSPEED, Host, ModelKind};
use crate::path::KeyPath;
use crate::read::parse_toml;
use crate::schema::Release;
use crate::source::Source;
use crate::system::{self, System};
use crate::typed;
use crate::value::{Map, Value};

const TABLE: &str = "tool.trainconf";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Table {
    ignore: Vec<String>,
    exclude: Vec<String>,
    per_file_ignores: Map,
    deepspeed: Option<String>,
    versions: Option<Value>,
    upgrade_from: Option<Value>,
    host: Option<String>,
    world_size: Option<i64>,
    cwd: Option<String>,
    env: Map,
    trainer_args: Option<Map>,
    client_optimizer: Option<bool>,
    model_kind: Option<String>,
    budget: Map,
}

/// The project, if the file has the table.
pub(super) fn read(source: &Source, system: &dyn System) -> Result<Option<Project>> {
    // Another tool's broken table is not ours to complain of.
    if !source.text.contains("trainconf") {
        return Ok(None);
    }
    let invalid = |error: toml::de::Error| {
        source.error_at(error.span().map_or(0, |span| span.start), &KeyPath::root(), error.message())
    };
    let document = parse_toml(source)?;
    let Some(written) = document.get_ref().get("tool").and_then(|tool| tool.get_ref().get("trainconf"))
    else {
        return Ok(None);
    };
    let placed = |error: Error| {
        let Error::Config(fault) = &error else { return error };
        let mut names = written.get_ref().as_table().into_iter().flatten().map(|(name, _)| name);
        let at_fault = names.find(|name| fault.key.split('.').nth(2) == Some(name.get_ref()));
        let offset = at_fault.map_or(written.span().start, |name| name.span().start);
        error.in_file(&source.path, Some(source.position(offset)))
    };
    let value = Value::deserialize(toml::de::ValueDeserializer::from(written.clone())).map_err(invalid)?;
    let table: Table = typed::from_value(&value, TABLE).map_err(placed)?;
    table.into_project(&source.path, system).map(Some).map_err(placed)
}

/// Makes a refusal name this key of the table, unless it is about another file.
fn under<T>(key: &str, result: Result<T>) -> Result<T> {
    result.map_err(|error| match error {
        Error::Config(fault) if fault.file.is_none() => {
            let key = if fault.key.starts_with(key) { &fault.key } else { key };
            Error::config(format!("{TABLE}.{key}"), fault.cause)
        }
        other => other,
    })
}

fn optional<T, U>(key: &str, value: Option<T>, read: impl FnOnce(T) -> Result<U>) -> Result<Option<U>> {
    under(key, value.map(read).transpose())
}

impl Table {
    fn into_project(self, file: &Path, system: &dyn System) -> Result<Project> {
        let folder = file.parent().unwrap_or(file);
        let cwd = |name: String| match system::normalised(&folder.join(&name)) {
            path if system.is_folder(&path) => Ok(path),
            _ => Err(Error::config("", format!("{name} is not a folder"))),
        };
        let versions =
            optional("versions", self.versions, |value| Versions::of_value(&value, folder, system))?;
        let launch = LaunchOptions {
            world_size: optional("world-size", self.world_size, |size| positive("", size))?,
            host: optional("host", self.host.as_deref(), Host::named)?,
            deepspeed: optional("deepspeed", self.deepspeed.as_deref(), |name| release(name, system))?,
            deepspeed_is_installed: self.deepspeed.as_deref() == Some("installed"),
            training_arguments: self.trainer_args,
            client_optimizer: self.client_optimizer,
            model_kind: optional("model-kind", self.model_kind.as_deref(), ModelKind::named)?,
            cwd: optional("cwd", self.cwd, cwd)?,
            env: under("env", self.env.iter().map(|(name, value)| variable(name, value)).collect())?,
            ..LaunchOptions::default()
        };
        if launch.training_arguments.is_some() && launch.host.is_some_and(|host| host != Host::Transformers) {
            return under("trainer-args", Err(Error::config("", "they belong to the host \"transformers\"")));
        }
        let per_file = self.per_file_ignores.iter().map(|(pattern, names)| {
            let names: Vec<String> = typed::from_value(names, "")?;
            Ok((Patterns::new("", folder, &[pattern.to_string()])?, named(&names)?))
        });
        let per_file = under("per-file-ignores", per_file.collect::<Result<Vec<_>>>())?;
        let options = CheckOptions {
            launch,
            upgrade_from: optional("upgrade-from", self.upgrade_from, |value| {
                Versions::of_upgrade(&value, folder, system)
            })?,
            ignore: under("ignore", named(&self.ignore))?,
            per_file_ignores: (!per_file.is_empty()).then(|| Arc::new(PerFileIgnores(per_file))),
            ..CheckOptions::default()
        };
        let budget = self.budget.iter().map(|(name, value)| match value.as_text() {
            Some(model) if name == "model" => {
                ("model".to_owned(), Value::from(folder.join(model).to_string_lossy().into_owned()))
            }
            _ => (name.replace('-', "_"), value.clone()),
        });
        let exclude = under("exclude", Patterns::new("", folder, &self.exclude))?;
        Ok(Project { file: file.to_owned(), options, versions, budget: budget.collect(), exclude })
    }
}

fn release(name: &str, system: &dyn System) -> Result<Release> {
    if name != "installed" {
        return DEEPSPEED.release(name);
    }
    let absent = || Error::config("", "\"installed\" was asked for, but DeepSpeed is not installed here");
    DEEPSPEED.release(&system.installed(DEEPSPEED.package).ok_or_else(absent)?)
}

fn named(names: &[String]) -> Result<Vec<&'static Rule>> {
    names.iter().map(|name| rules::named(name)).collect()
}

fn variable(name: &str, value: &Value) -> Result<(String, String)> {
    match value {
        Value::Text(text) => Ok((name.to_owned(), text.to_string())),
        Value::Int(number) => Ok((name.to_owned(), number.to_string())),
        _ => Err(Error::config(format!("env.{name}"), "must be text or a whole number")),
    }
}
