//! The keywords that `check`, `fix`, `resolve`, `diff` and `run_id` share.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyMapping, PyString};
use trainconf::Error;
use trainconf::Map;
use trainconf::Value;
use trainconf::check::{self, rules};
use trainconf::libraries::deepspeed::{DEEPSPEED, Host, HostFacts, ModelKind, Script, batch};

use crate::errors::OrRaise;
use crate::from_python;
use crate::memory::Budget;

/// The run to check against. `trainconf._options` builds it from the public keywords.
#[pyclass(frozen, module = "trainconf._core.check")]
pub struct Options(pub check::CheckOptions);

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (
        world_size = None, host = None, release = None, installed = false, training_arguments = None,
        client_optimizer = None, model_kind = None, upgrade_from = None, ignore = None, budget = None,
    ))]
    #[expect(clippy::too_many_arguments, reason = "one for each keyword of check")]
    fn new(
        world_size: Option<&Bound<'_, PyAny>>,
        host: Option<&str>,
        release: Option<&str>,
        installed: bool,
        training_arguments: Option<&Bound<'_, PyAny>>,
        client_optimizer: Option<bool>,
        model_kind: Option<&str>,
        upgrade_from: Option<&str>,
        ignore: Option<&Bound<'_, PyAny>>,
        budget: Option<&Bound<'_, Budget>>,
    ) -> PyResult<Self> {
        let world_size = from_python::optional_integer(world_size, "world_size")?;
        let host = host.map(Host::named).transpose().or_raise()?;
        if training_arguments.is_some() && host.is_some_and(|host| host != Host::Transformers) {
            return Err(Error::config("training_arguments", "they belong to the host \"transformers\""))
                .or_raise();
        }
        Ok(Self(check::CheckOptions {
            world_size: world_size.map(|size| batch::positive("world_size", size)).transpose().or_raise()?,
            host,
            release: release.map(|name| DEEPSPEED.release(name)).transpose().or_raise()?,
            release_is_installed: installed,
            upgrade_from: upgrade_from.map(|name| DEEPSPEED.release(name)).transpose().or_raise()?,
            script: Script {
                training_arguments: training_arguments.map(trainer_arguments).transpose()?,
                client_optimizer,
                model_kind: model_kind.map(ModelKind::named).transpose().or_raise()?,
            },
            budget: budget.map(|budget| budget.get().0.clone()),
            ignore: ignore.map(rules_named).transpose()?.unwrap_or_default(),
        }))
    }
}

fn rules_named(names: &Bound<'_, PyAny>) -> PyResult<Vec<&'static check::Rule>> {
    let rule = |name: &Bound<'_, PyAny>| rules::named(name.extract()?).or_raise();
    if names.is_instance_of::<PyString>() {
        return Ok(vec![rule(names)?]);
    }
    names.try_iter()?.map(|name| rule(&name?)).collect()
}

/// Reads the arguments that matter from a mapping or a `TrainingArguments`. The rest may hold anything.
fn trainer_arguments(arguments: &Bound<'_, PyAny>) -> PyResult<Map> {
    let mapping = arguments.cast::<PyMapping>().ok();
    let mut entries = Vec::new();
    for name in HostFacts::TRAINING_ARGUMENTS {
        let found = match mapping {
            Some(mapping) => mapping.contains(name)?.then(|| mapping.get_item(name)).transpose()?,
            None => arguments.getattr_opt(name)?,
        };
        if let Some(found) = found {
            entries.push((name, from_python::value(&found, &format!("training_arguments.{name}"))?));
        }
    }
    if mapping.is_none() && entries.is_empty() {
        return Err(PyTypeError::new_err("training_arguments: must be a mapping or a TrainingArguments"));
    }
    Ok(entries.into_iter().filter(|(_, value): &(_, Value)| !value.is_null()).collect())
}
