//! `resolve`, `run_id` and `diff`, which join `trainconf._core.check`.

use pyo3::prelude::*;
use trainconf::Map;
use trainconf::Value;
use trainconf::check;
use trainconf::libraries::deepspeed::{self, HostFacts, Settings, Target};

use crate::config::Config;
use crate::errors::OrRaise;
use crate::from_python::{self, Input};
use crate::options::Options;
use crate::to_python;

/// The config as its host will read it, and the run that it is for.
fn run_of(config: &Bound<'_, PyAny>, options: &check::CheckOptions) -> PyResult<(Map, Target)> {
    let (map, by_path) = match from_python::input(config)? {
        Input::Map(map) => (map, false),
        Input::File(path) => check::read_as_host(&path, options).or_raise()?,
    };
    let target = Target { by_path, ..options.target(options.hosts(&map)[0]) };
    Ok((map, target))
}

fn mapping(object: Option<&Bound<'_, PyAny>>, name: &str) -> PyResult<Map> {
    match object.map(|object| from_python::value(object, name)).transpose()? {
        None => Ok(Map::default()),
        Some(Value::Map(map)) => Ok(map),
        Some(other) => {
            Err(pyo3::exceptions::PyTypeError::new_err(format!("{name}: must be a mapping, not {other}")))
        }
    }
}

#[pyfunction]
#[pyo3(name = "resolve")]
fn resolve_config(
    config: &Bound<'_, PyAny>,
    options: &Options,
    hidden_size: Option<&Bound<'_, PyAny>>,
    total_steps: Option<&Bound<'_, PyAny>>,
    accelerate_arguments: Option<&Bound<'_, PyAny>>,
) -> PyResult<Config> {
    let facts = HostFacts {
        hidden_size: from_python::optional_integer(hidden_size, "hidden_size")?,
        total_steps: from_python::optional_integer(total_steps, "total_steps")?,
        accelerate: mapping(accelerate_arguments, "accelerate_arguments")?,
    };
    let (map, target) = run_of(config, &options.0)?;
    deepspeed::resolve(&map, &target, &facts).map(Config).or_raise()
}

#[pyfunction]
fn run_id(
    config: &Bound<'_, PyAny>,
    options: &Options,
    params: Option<&Bound<'_, PyAny>>,
    scheme: &Bound<'_, PyAny>,
) -> PyResult<String> {
    trainconf::identity::require_scheme(from_python::integer(scheme, "scheme")?).or_raise()?;
    let (map, target) = run_of(config, &options.0)?;
    trainconf::identity::run_id(&map, target, &mapping(params, "params")?).map(|id| id.to_string()).or_raise()
}

type Row<'py> = (String, Bound<'py, PyAny>, Bound<'py, PyAny>);

#[pyfunction]
fn diff<'py>(
    a: &Bound<'py, PyAny>,
    a_options: &Options,
    b: &Bound<'py, PyAny>,
    b_options: &Options,
) -> PyResult<Vec<Row<'py>>> {
    let (first, second) = (run_of(a, &a_options.0)?, run_of(b, &b_options.0)?);
    let [first, second] = Settings::under_one_host([first, second]);
    let row = |each: trainconf::identity::Difference| {
        Ok((each.path, to_python::plain(a.py(), &each.a)?, to_python::plain(a.py(), &each.b)?))
    };
    trainconf::identity::diff(&first, &second).into_iter().map(row).collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(resolve_config, module)?)?;
    module.add_function(wrap_pyfunction!(run_id, module)?)?;
    module.add_function(wrap_pyfunction!(diff, module)?)
}
