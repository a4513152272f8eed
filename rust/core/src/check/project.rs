//! The `[tool.trainconf]` table of a `pyproject.toml`.

use std::path::Path;

use toml::de::{DeTable, DeValue};

use super::{Rule, rules};
use crate::error::{Error, Result};
use crate::path::KeyPath;
use crate::source::Source;

/// What a project has set for its checks.
#[derive(Clone, Debug, Default)]
pub struct Project {
    /// Rules to silence.
    pub ignore: Vec<&'static Rule>,
    /// The release to check against.
    pub deepspeed: Option<String>,
}

/// The settings in the nearest `pyproject.toml`, in this folder or above, that has the table.
pub fn settings_for(folder: &Path) -> Result<Project> {
    let folder = std::path::absolute(folder).map_err(|error| Error::io(folder, error))?;
    for file in folder.ancestors().map(|folder| folder.join("pyproject.toml")).filter(|file| file.is_file()) {
        if let Some(project) = read(&crate::system::read(&file)?)? {
            return Ok(project);
        }
    }
    Ok(Project::default())
}

fn read(source: &Source) -> Result<Option<Project>> {
    // Another tool's broken table is not ours to complain of.
    if !source.text.contains("trainconf") {
        return Ok(None);
    }
    let invalid = |error: toml::de::Error| {
        source.error_at(error.span().map_or(0, |span| span.start), &KeyPath::root(), error.message())
    };
    let document = DeTable::parse(&source.text).map_err(invalid)?;
    let Some(table) = document.get_ref().get("tool").and_then(|tool| tool.get_ref().get("trainconf")) else {
        return Ok(None);
    };
    let here = KeyPath::dotted("tool.trainconf");
    let entries = table
        .get_ref()
        .as_table()
        .ok_or_else(|| source.error_at(table.span().start, &here, "it must be a table"))?;
    let mut project = Project::default();
    for (name, value) in entries {
        let refuse = |cause: &str| source.error_at(name.span().start, &here.child(&**name.get_ref()), cause);
        match (&**name.get_ref(), value.get_ref()) {
            ("deepspeed", DeValue::String(release)) => project.deepspeed = Some(release.to_string()),
            ("deepspeed", _) => return Err(refuse("it must be a version number in quotes")),
            ("ignore", DeValue::Array(names)) => {
                for rule in names {
                    let rule =
                        rule.get_ref().as_str().ok_or_else(|| refuse("it must be a list of rule names"))?;
                    project.ignore.push(rules::named(rule).map_err(|error| refuse(&error.to_string()))?);
                }
            }
            ("ignore", _) => return Err(refuse("it must be a list of rule names")),
            _ => return Err(refuse("unknown setting; the settings are ignore and deepspeed")),
        }
    }
    Ok(Some(project))
}
