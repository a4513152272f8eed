//! `trainconf._core.syntax`: the readers and the editor on bare text, so that tests can hold them to the
//! libraries they model.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use trainconf::Error;
use trainconf::edit::{self, Edit};
use trainconf::path::KeyPath;
use trainconf::read::{self, Reader};

use crate::errors::OrRaise;
use crate::{from_python, to_python};

type Edits<'py> = Vec<(String, Vec<String>, Bound<'py, PyAny>)>;

fn reader_named(name: &str) -> PyResult<Reader> {
    Ok(match name {
        "meant-json" => Reader::MeantJson,
        "hjson" => Reader::Hjson,
        "json" => Reader::StrictJson,
        "meant-yaml" => Reader::MeantYaml,
        "pyyaml" => Reader::PyYaml,
        _ => return Err(PyValueError::new_err(format!("there is no reader {name:?}"))),
    })
}

fn read_edits(edits: Edits<'_>) -> PyResult<Vec<Edit>> {
    let read = |(action, steps, operand): (String, Vec<String>, Bound<'_, PyAny>)| {
        let path: KeyPath = steps.into_iter().collect();
        Ok(match action.as_str() {
            "set" => Edit::Set(path, from_python::value(&operand, "")?),
            "remove" => Edit::Remove(path),
            "move" => Edit::Move(path, operand.extract::<Vec<String>>()?.into_iter().collect()),
            _ => return Err(PyValueError::new_err(format!("there is no edit {action:?}"))),
        })
    };
    edits.into_iter().map(read).collect()
}

/// The text as that reader sees it.
#[pyfunction]
fn parse<'py>(py: Python<'py>, text: &str, reader: &str) -> PyResult<Bound<'py, PyDict>> {
    let document = read::parse(text, reader_named(reader)?);
    to_python::dict(py, &document.map_err(|error| Error::config(error.path, error.cause)).or_raise()?.config)
}

/// The config with the edits made.
#[pyfunction]
fn apply<'py>(config: &Bound<'py, PyAny>, edits: Edits<'py>) -> PyResult<Bound<'py, PyDict>> {
    to_python::dict(config.py(), &edit::apply(&from_python::config(config)?, &read_edits(edits)?).or_raise()?)
}

/// The text with the edits made.
#[pyfunction]
fn rewrite(text: &str, reader: &str, edits: Edits<'_>) -> PyResult<String> {
    edit::rewrite(text, reader_named(reader)?, &read_edits(edits)?).or_raise()
}

/// The text without the overridden occurrences of its repeated keys.
#[pyfunction]
fn drop_duplicates(text: &str, reader: &str) -> PyResult<String> {
    edit::drop_duplicates(text, reader_named(reader)?).or_raise()
}

/// Hjson or sloppy JSON as strict JSON.
#[pyfunction]
fn strict_json(text: &str) -> PyResult<String> {
    edit::strict_json(text).or_raise()
}

/// Whether Hjson text holds a comment.
#[pyfunction]
fn has_comments(text: &str) -> bool {
    edit::has_comments(text)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("DEBUG_BUILD", cfg!(debug_assertions))?;
    module.add_function(wrap_pyfunction!(parse, module)?)?;
    module.add_function(wrap_pyfunction!(apply, module)?)?;
    module.add_function(wrap_pyfunction!(rewrite, module)?)?;
    module.add_function(wrap_pyfunction!(drop_duplicates, module)?)?;
    module.add_function(wrap_pyfunction!(strict_json, module)?)?;
    module.add_function(wrap_pyfunction!(has_comments, module)?)
}
