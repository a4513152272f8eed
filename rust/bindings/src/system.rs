//! The disk, with what only Python can say of its environment.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use trainconf::Map;
use trainconf::source::Source;
use trainconf::system::{Disk, PythonProgram, System};

use crate::from_python;

const PROGRAM_READER: &str = "trainconf._program";

/// Imports it ahead of need. A failure shows when it is needed.
pub fn load_program_reader() {
    Python::attach(|py| _ = py.import(PROGRAM_READER));
}

/// It remembers the Python files that it has read, so it serves one run.
#[derive(Debug, Default)]
pub struct PythonSystem {
    program_reader: OnceLock<Py<PyAny>>,
}

impl PythonSystem {
    fn ask_reader(&self, py: Python<'_>, program: &PythonProgram) -> PyResult<Map> {
        let reader = match self.program_reader.get() {
            Some(reader) => reader,
            None => {
                let new = py.import(PROGRAM_READER)?.call_method0("ProgramReader")?;
                self.program_reader.get_or_init(|| new.unbind())
            }
        };
        let keywords = PyDict::new(py);
        keywords.set_item("is_module", program.is_module)?;
        keywords.set_item("cwd", program.cwd.as_os_str())?;
        keywords.set_item("python_path", &program.python_path)?;
        from_python::config(&reader.bind(py).call_method("read_program", (program.name,), Some(&keywords))?)
    }
}

impl System for PythonSystem {
    fn read(&self, path: &Path) -> trainconf::Result<Arc<Source>> {
        Disk.read(path)
    }

    fn is_file(&self, path: &Path) -> bool {
        Disk.is_file(path)
    }

    fn is_folder(&self, path: &Path) -> bool {
        Disk.is_folder(path)
    }

    fn names_in(&self, folder: &Path) -> Vec<String> {
        Disk.names_in(folder)
    }

    fn read_program(&self, program: &PythonProgram) -> Option<Map> {
        Python::attach(|py| self.ask_reader(py, program).ok())
    }

    fn installed(&self, package: &str) -> Option<String> {
        Python::attach(|py| {
            py.import("trainconf._release")
                .ok()?
                .call_method1("installed", (package,))
                .ok()?
                .extract()
                .ok()?
        })
    }
}
