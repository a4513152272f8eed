//! `trainconf._core.check`: checking, fixing and explaining.

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use trainconf::Map;
use trainconf::check::{self, Screened, render, rules};
use trainconf::launch::{ConfigOrFile, Input};

use crate::config::Config;
use crate::errors::OrRaise;
use crate::from_python;
use crate::options::Options;
use crate::report_base::ReportBase;
use crate::{findings, resolve, survey, to_python};

/// The core's report. `trainconf.Report` wraps it.
#[pyclass(frozen, module = "trainconf._core.check")]
pub struct Report {
    surely_passes: bool,
    /// The first step of a check that has not been worded yet.
    screened: Mutex<Option<(Screened, Py<Options>)>>,
    worded: OnceLock<Box<check::Report>>,
}

impl Report {
    fn of(report: check::Report) -> Self {
        Self { surely_passes: false, screened: Mutex::default(), worded: Box::new(report).into() }
    }

    fn worded(&self) -> &check::Report {
        self.worded.get_or_init(|| {
            let screened = self.screened.lock().unwrap_or_else(PoisonError::into_inner).take();
            let (screened, options) = screened.expect("a report is screened or worded");
            Box::new(screened.report(&options.get().0))
        })
    }
}

#[pymethods]
impl Report {
    #[getter]
    fn ok(&self) -> bool {
        self.surely_passes || self.worded().ok()
    }

    pub fn findings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        findings::list(py, self.worded())
    }

    #[getter]
    fn is_refusal(&self) -> bool {
        self.worded().is_refusal()
    }

    #[getter]
    fn assumptions(&self) -> String {
        self.worded().assumptions()
    }

    fn raise_for_errors(&self) -> PyResult<()> {
        if self.ok() { Ok(()) } else { self.worded().raise_for_errors().or_raise() }
    }

    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        to_python::dict(py, &render::json::report(self.worded()))
    }

    fn text(&self, notes: bool, colour: bool) -> String {
        render::text::report(self.worded(), notes, colour)
    }
}

#[pyfunction]
#[pyo3(name = "check")]
fn check_config(config: &Bound<'_, PyAny>, options: Bound<'_, Options>) -> PyResult<Report> {
    let (shared, options) = (&options, options.get());
    match from_python::input(config)? {
        ConfigOrFile::Config(map) => Ok(match Screened::of(&map, &options.0) {
            Some(screened) => Report {
                surely_passes: screened.surely_passes(),
                screened: Mutex::new(Some((screened, shared.clone().unbind()))),
                worded: OnceLock::new(),
            },
            None => Report::of(check::check(&map, &options.0)),
        }),
        ConfigOrFile::File(path) => {
            config.py().detach(|| check::check_file(&path, &options.0)).map(Report::of).or_raise()
        }
    }
}

#[pyfunction]
fn check_arguments(options: &Options) -> Report {
    Report::of(check::check_arguments(&options.0))
}

/// Checks one of a file's launches.
#[pyfunction]
fn check_launch(py: Python<'_>, path: PathBuf, index: usize, options: &Options) -> PyResult<Report> {
    py.detach(|| {
        Ok(check::check_input(&Input::of_file(&path, &options.0.launch)?.only_launch(index)?, &options.0))
    })
    .map(Report::of)
    .or_raise()
}

#[pyfunction]
fn launches<'py>(py: Python<'py>, path: PathBuf, options: &Options) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let read = || {
        let (input, options) = (Input::of_file(&path, &options.0.launch)?, &options.0.launch);
        let mask = input.mask(std::iter::empty(), options);
        Ok(input.launches.iter().map(|launch| mask.map(&launch.summary(options))).collect())
    };
    let summaries: Vec<Map> = py.detach(read).or_raise()?;
    summaries.iter().map(|summary| to_python::dict(py, summary)).collect()
}

#[pyfunction]
fn fix(config: &Bound<'_, PyAny>, options: &Options, risky: bool) -> PyResult<Config> {
    let input = from_python::input(config)?;
    let fixed = config.py().detach(|| match &input {
        ConfigOrFile::Config(map) => Ok(check::fix(map, &options.0, risky)?.result),
        ConfigOrFile::File(path) => check::fix_content(path, &options.0, risky),
    });
    fixed.map(Config).or_raise()
}

/// A file's path, and its text before and after.
type Changed = (PathBuf, String, String);

/// Fixes a file and those that it names, in place if `write`. Gives the changes, each applied fix's file and title,
/// and the result's report.
#[pyfunction]
fn fix_file(
    py: Python<'_>,
    path: PathBuf,
    options: &Options,
    risky: bool,
    write: bool,
) -> PyResult<(Vec<Changed>, Vec<String>, Report)> {
    let fixed = py.detach(|| {
        let fixed = check::fix_file(&path, &options.0, risky)?;
        if write { fixed.write().map(|()| fixed) } else { Ok(fixed) }
    });
    let check::Fixed { result, applied, report } = fixed.or_raise()?;
    let changed = result
        .iter()
        .map(|file| (file.after.path.clone(), file.before.text.clone(), file.after.text.clone()));
    Ok((changed.collect(), applied.iter().map(render::text::applied).collect(), Report::of(report)))
}

/// Each rule's name and summary.
#[pyfunction]
fn rule_summaries() -> Vec<(&'static str, &'static str)> {
    rules::sorted().into_iter().map(|rule| (rule.name, rule.summary())).collect()
}

#[pyfunction]
fn explain(rule: &str) -> PyResult<String> {
    rules::named(rule).map(check::Rule::explanation).or_raise()
}

#[pyfunction]
fn rules_page() -> String {
    render::rules_page::page()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Options>()?;
    module.add_class::<Report>()?;
    module.add_class::<ReportBase>()?;
    module.add_function(wrap_pyfunction!(check_config, module)?)?;
    module.add_function(wrap_pyfunction!(check_launch, module)?)?;
    module.add_function(wrap_pyfunction!(launches, module)?)?;
    module.add_function(wrap_pyfunction!(fix, module)?)?;
    module.add_function(wrap_pyfunction!(fix_file, module)?)?;
    module.add_function(wrap_pyfunction!(rule_summaries, module)?)?;
    module.add_function(wrap_pyfunction!(explain, module)?)?;
    module.add_function(wrap_pyfunction!(rules_page, module)?)?;
    module.add_function(wrap_pyfunction!(check_arguments, module)?)?;
    module.add_function(wrap_pyfunction!(crate::versions::installed_on, module)?)?;
    crate::audit::register(module)?;
    survey::register(module)?;
    resolve::register(module)
}
