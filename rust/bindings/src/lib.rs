//! `trainconf._core`: converts values and errors between Python and the core.

mod audit;
mod batch;
mod build;
mod check;
mod compat;
mod config;
mod convert;
mod dict_merge;
mod errors;
mod findings;
mod fit;
mod from_python;
mod key_cache;
mod memory;
mod options;
mod plan;
mod report_base;
mod resolve;
mod schema;
mod secrets;
mod similar_dicts;
mod store;
mod survey;
mod sweep;
mod system;
mod to_python;
mod trail;
mod value_reader;
mod versions;

use pyo3::prelude::*;

type Register = fn(&Bound<'_, PyModule>) -> PyResult<()>;

#[pymodule(gil_used = true)]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    errors::register(module)?;
    config::register(module)?;
    store::register(module)?;
    batch::register(module)?;
    secrets::register(module)?;
    submodule(module, "build", build::register)?;
    submodule(module, "check", check::register)?;
    submodule(module, "compat", compat::register)?;
    submodule(module, "schema", schema::register)?;
    submodule(module, "sweep", sweep::register)?;
    submodule(module, "memory", memory::register)
}

/// Adds a submodule, and enters it in `sys.modules` so that `import` finds it.
fn submodule(parent: &Bound<'_, PyModule>, name: &str, register: Register) -> PyResult<()> {
    let full_name = format!("trainconf._core.{name}");
    let module = PyModule::new(parent.py(), &full_name)?;
    register(&module)?;
    parent.setattr(name, &module)?;
    parent.py().import("sys")?.getattr("modules")?.set_item(full_name, module)
}
