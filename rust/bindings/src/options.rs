//! The keywords that `check`, `fix`, `resolve`, `diff` and `run_id` share.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyMapping, PyString};
use trainconf::check::{self, rules};
use trainconf::launch::LaunchOptions;
use trainconf::libraries::deepspeed::{DEEPSPEED, Host, ModelKind};
use trainconf::libraries::transformers;
use trainconf::{Map, Value};

use crate::errors::OrRaise;
use crate::from_python;
use crate::memory::Budget;
use crate::system::PythonSystem;
use crate::versions;

/// The run to check against.
#[pyclass(frozen, module = "trainconf._core.check")]
pub struct Options(pub check::CheckOptions);

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (
        world_size = None, host = None, deepspeed = None, installed = false, training_arguments = None,
        client_optimizer = None, model_kind = None, upgrade_from = None, ignore = None, budget = None,
        cwd = None, env = None, versions = None,
    ))]
    #[expect(clippy::too_many_arguments, reason = "one for each keyword of check")]
    fn new(
        world_size: Option<&Bound<'_, PyAny>>,
        host: Option<&str>,
        deepspeed: Option<&str>,
        installed: bool,
        training_arguments: Option<&Bound<'_, PyAny>>,
        client_optimizer: Option<bool>,
        model_kind: Option<&str>,
        upgrade_from: Option<&Bound<'_, PyAny>>,
        ignore: Option<&Bound<'_, PyAny>>,
        budget: Option<&Bound<'_, Budget>>,
        cwd: Option<PathBuf>,
        env: Option<&Bound<'_, PyMapping>>,
        versions: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let release = |name: Option<&str>| name.map(|name| DEEPSPEED.release(name)).transpose().or_raise();
        let launch = LaunchOptions {
            world_size: from_python::optional_integer(world_size, "world_size")?,
            host: host.map(Host::named).transpose().or_raise()?,
            deepspeed: release(deepspeed)?,
            deepspeed_is_installed: installed,
            versions: versions.map(versions::from_python).transpose()?.unwrap_or_default(),
            training_arguments: training_arguments.map(trainer_arguments).transpose()?,
            client_optimizer,
            model_kind: model_kind.map(ModelKind::named).transpose().or_raise()?,
            cwd,
            env: env.map(variables).transpose()?.unwrap_or_default(),
            system: Arc::new(PythonSystem::default()),
        };
        let launch = if installed { launch.with_installed_deepspeed() } else { launch };
        Ok(Self(check::CheckOptions {
            launch: launch.validated().or_raise()?,
            upgrade_from: upgrade_from.map(versions::of_upgrade).transpose()?,
            budget: budget.map(|budget| budget.get().0.clone()),
            ignore: ignore.map(rules_named).transpose()?.unwrap_or_default(),
            per_file_ignores: None,
        }))
    }
}

fn variables(env: &Bound<'_, PyMapping>) -> PyResult<Vec<(String, String)>> {
    let variable = |item: Bound<'_, PyAny>| {
        let (name, value): (String, Bound<'_, PyAny>) = item.extract()?;
        Ok((name, value.str()?.extract()?))
    };
    env.items()?.iter().map(variable).collect()
}

fn rules_named(names: &Bound<'_, PyAny>) -> PyResult<Vec<&'static check::Rule>> {
    let rule = |name: &Bound<'_, PyAny>| rules::named(name.extract()?).or_raise();
    if names.is_instance_of::<PyString>() {
        return Ok(vec![rule(names)?]);
    }
    names.try_iter()?.map(|name| rule(&name?)).collect()
}

/// Reads a mapping or a `TrainingArguments`. An argument that no rule reads may hold any object, and is then null.
fn trainer_arguments(arguments: &Bound<'_, PyAny>) -> PyResult<Map> {
    let is_read = |name: &str| transformers::keys::NAMED.contains(&name);
    let convert = |name: &str, value: &Bound<'_, PyAny>| {
        let converted = from_python::value(value, &format!("training_arguments.{name}"));
        Ok((
            name.to_owned(),
            if is_read(name) && name != "deepspeed" { converted? } else { converted.unwrap_or_default() },
        ))
    };
    if let Ok(mapping) = arguments.cast::<PyMapping>() {
        let entry = |item: Bound<'_, PyAny>| {
            let (name, value): (String, Bound<'_, PyAny>) = item.extract()?;
            convert(&name, &value)
        };
        return mapping.items()?.iter().map(entry).collect();
    }
    // An object was built by its own class, so only the names that rules read need a look.
    let mut entries: Vec<(String, Value)> = Vec::new();
    for name in &transformers::keys::NAMED[1..] {
        if let Some(value) = arguments.getattr_opt(*name)?.filter(|value| !value.is_none()) {
            entries.push(convert(name, &value)?);
        }
    }
    if entries.is_empty() {
        return Err(PyTypeError::new_err("training_arguments: must be a mapping or a TrainingArguments"));
    }
    Ok(entries.into_iter().collect())
}
