//! `trainconf._core.schema`.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use trainconf::launch::{FileKind, Launch};
use trainconf::libraries::accelerate;
use trainconf::libraries::deepspeed::{DEEPSPEED, editor_schema};
use trainconf::libraries::recipes::{self, Framework};
use trainconf::libraries::trl::TRL;
use trainconf::schema::{Library, Release};
use trainconf::write;

use crate::errors::OrRaise;
use crate::options::Options;

/// The JSON Schema of a DeepSpeed release's configs, by default the newest known, as text.
#[pyfunction]
#[pyo3(signature = (deepspeed, options = None))]
fn json_schema(deepspeed: Option<&str>, options: Option<&Options>) -> PyResult<String> {
    let release = release(&DEEPSPEED, deepspeed, options)?;
    Ok(write::json_indented(&editor_schema::json_schema(release.schema).into()))
}

/// The same for the launcher files of an Accelerate release.
#[pyfunction]
#[pyo3(signature = (accelerate, options = None))]
fn launcher_schema(accelerate: Option<&str>, options: Option<&Options>) -> PyResult<String> {
    let release = release(&accelerate::ACCELERATE, accelerate, options)?;
    Ok(write::json_indented(&accelerate::editor_schema::json_schema(release.schema).into()))
}

/// The same for recipes, given the name of their kind.
#[pyfunction]
fn recipe_schema(kind: &str, options: &Options) -> PyResult<String> {
    let framework = [Framework::Trl, Framework::LlamaFactory, Framework::Swift, Framework::Axolotl]
        .into_iter()
        .find(|framework| FileKind::Recipe(*framework).name() == kind)
        .ok_or_else(|| PyValueError::new_err(format!("no recipe is of the kind {kind}")))?;
    let release = release(framework.library().unwrap_or(&TRL), None, Some(options))?;
    let trl = (framework == Framework::Trl).then_some(release.schema);
    let recipe = Launch::blank_recipe(framework, &options.0.launch);
    Ok(write::json_indented(&recipes::editor_schema::json_schema(recipe, trl).into()))
}

/// The release that is named, else the one that the options lead to. One older than any known is refused.
fn release(library: &'static Library, named: Option<&str>, options: Option<&Options>) -> PyResult<Release> {
    let chosen = options.map(|options| options.0.launch.release_of(library).asked.to_string());
    library.release_or_newest(named.or(chosen.as_deref())).or_raise()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(launcher_schema, module)?)?;
    module.add_function(wrap_pyfunction!(recipe_schema, module)?)?;
    module.add_function(wrap_pyfunction!(json_schema, module)?)
}
