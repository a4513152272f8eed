//! The `[tool.trainconf]` table of a `pyproject.toml`.

use std::path::Path;

use serde::Deserialize;
use toml::de::DeTable;

use super::{Rule, rules};
use crate::error::{Error, Result};
use crate::launch::Versions;
use crate::path::KeyPath;
use crate::source::Source;
use crate::system::{self, System};
use crate::typed;
use crate::value::Value;

/// What a project has set for its checks.
#[derive(Clone, Debug, Default)]
pub struct Project {
    /// Rules to silence.
    pub ignore: Vec<&'static Rule>,
    /// The release to check against.
    pub deepspeed: Option<String>,
    /// Where the releases come from.
    pub versions: Option<Versions>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    #[serde(default)]
    ignore: Vec<String>,
    deepspeed: Option<String>,
    versions: Option<Value>,
}

/// The settings in the nearest `pyproject.toml`, in this folder or above, that has the table.
pub fn settings_for(folder: &Path, system: &dyn System) -> Result<Project> {
    for folder in system::absolute(folder)?.ancestors() {
        let file = folder.join("pyproject.toml");
        if system.is_file(&file)
            && let Some(project) = read(&*system.read(&file)?, system)?
        {
            return Ok(project);
        }
    }
    Ok(Project::default())
}

fn read(source: &Source, system: &dyn System) -> Result<Option<Project>> {
    // Another tool's broken table is not ours to complain of.
    if !source.text.contains("trainconf") {
        return Ok(None);
    }
    let invalid = |error: toml::de::Error| {
        source.error_at(error.span().map_or(0, |span| span.start), &KeyPath::root(), error.message())
    };
    let document = DeTable::parse(&source.text).map_err(invalid)?;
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
    let table: Table = typed::from_value(&value, "tool.trainconf").map_err(placed)?;
    let rule = |name: &String| {
        rules::named(name).map_err(|error| placed(Error::config("tool.trainconf.ignore", error.to_string())))
    };
    let versions = |value: &Value| {
        Versions::of_value(value, source.path.parent().unwrap_or(Path::new("")), system).map_err(|error| {
            match error {
                Error::Config(fault) if fault.file.is_none() => {
                    placed(Error::config(format!("tool.trainconf.{}", fault.key), fault.cause))
                }
                other => other,
            }
        })
    };
    Ok(Some(Project {
        versions: table.versions.as_ref().map(versions).transpose()?,
        ignore: table.ignore.iter().map(rule).collect::<Result<_>>()?,
        deepspeed: table.deepspeed,
    }))
}
