//! What a sweep starts from.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use trainconf::Error;
use trainconf::launch::ConfigOrFile;
use trainconf::source::Source;
use trainconf::sweep;

use crate::errors::OrRaise;
use crate::from_python;

#[pyclass(frozen, module = "trainconf._core.sweep")]
pub struct Base(pub sweep::Base);

#[pymethods]
impl Base {
    /// Puts together what `Sweep.inputs` gave.
    #[new]
    fn new(files: Vec<(PathBuf, Bound<'_, pyo3::types::PyBytes>)>) -> PyResult<Self> {
        let sources = files.iter().map(|(path, bytes)| Source::decode(path, bytes.as_bytes()).map(Arc::new));
        let sources = sources.collect::<trainconf::Result<Vec<_>>>().or_raise()?;
        let entry =
            sources.first().ok_or_else(|| Error::config("", "the pickled sweep is damaged")).or_raise()?;
        Ok(Self(sweep::Base::Launch(Arc::clone(entry), sources[1..].to_vec())))
    }
}

/// Reads a `Base`, a mapping or a path.
pub fn read(object: &Bound<'_, PyAny>) -> PyResult<sweep::Base> {
    if let Ok(base) = object.cast::<Base>() {
        return Ok(base.get().0.clone());
    }
    match from_python::input(object)? {
        ConfigOrFile::Config(config) => sweep::Base::of_config(config),
        ConfigOrFile::File(path) => object.py().detach(|| sweep::Base::load(&path)),
    }
    .or_raise()
}
