//! `resolve`, `run_id` and `diff`, which join `trainconf._core.check`.

use pyo3::prelude::*;
use trainconf::identity::{self, Difference};
use trainconf::launch;
use trainconf::libraries::deepspeed::HostFacts;
use trainconf::{Map, Value};

use crate::config::Config;
use crate::errors::OrRaise;
use crate::from_python;
use crate::options::Options;
use crate::to_python;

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
    launch::resolve(&from_python::input(config)?, &options.0.launch, &facts).map(Config).or_raise()
}

#[pyfunction]
fn run_id(
    config: &Bound<'_, PyAny>,
    options: &Options,
    params: Option<&Bound<'_, PyAny>>,
    scheme: Option<&Bound<'_, PyAny>>,
) -> PyResult<String> {
    let (params, scheme) = (mapping(params, "params")?, from_python::optional_integer(scheme, "scheme")?);
    identity::id_of(&from_python::input(config)?, &options.0.launch, &params, scheme).or_raise()
}

type Row<'py> = (String, Bound<'py, PyAny>, Bound<'py, PyAny>);

#[pyfunction]
fn diff<'py>(
    a: &Bound<'py, PyAny>,
    a_options: &Options,
    b: &Bound<'py, PyAny>,
    b_options: &Options,
) -> PyResult<Vec<Row<'py>>> {
    let (first, second) = (from_python::input(a)?, from_python::input(b)?);
    let found =
        identity::differences([(&first, &a_options.0.launch), (&second, &b_options.0.launch)]).or_raise()?;
    let row = |each: Difference| {
        Ok((each.path, to_python::plain(a.py(), &each.a)?, to_python::plain(a.py(), &each.b)?))
    };
    found.into_iter().map(row).collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(resolve_config, module)?)?;
    module.add_function(wrap_pyfunction!(run_id, module)?)?;
    module.add_function(wrap_pyfunction!(diff, module)?)
}
