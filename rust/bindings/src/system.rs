//! The disk, with what only Python can say of its environment.

use std::path::Path;
use std::sync::Arc;

use pyo3::prelude::*;
use trainconf::source::Source;
use trainconf::system::{Disk, System};

#[derive(Debug)]
pub struct PythonSystem;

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
