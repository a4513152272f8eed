//! What the commands `check` and `show` ask of the core.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use trainconf::check::project;
use trainconf::check::render;
use trainconf::check::survey::{self, Caller, Fixing, Request};
use trainconf::launch::pasted;
use trainconf::secrets::Mask;
use trainconf::source::Source;
use trainconf::system::tidy;

use crate::errors::OrRaise;
use crate::options::Options;
use crate::{from_python, system, to_python};

/// Looking for Ctrl-C takes the interpreter lock, which a thread that reads a program may hold.
const BETWEEN_SIGNAL_CHECKS: Duration = Duration::from_millis(20);

/// When Python was last asked for signals, and what a handler has raised.
struct Interpreter(Mutex<(Instant, Option<PyErr>)>);

impl Caller for Interpreter {
    fn is_interrupted(&self) -> bool {
        let (asked, signal) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if signal.is_none() && asked.elapsed() > BETWEEN_SIGNAL_CHECKS {
            (*signal, *asked) = (Python::attach(|py| py.check_signals()).err(), Instant::now());
        }
        signal.is_some()
    }

    /// Python would otherwise set the thread up anew for each program that it reads.
    fn run_thread(&self, work: &mut (dyn FnMut() + Send)) {
        Python::attach(|py| py.detach(work));
    }
}

/// What a command line says of the run, and the texts that it gives in place of files.
#[pyclass(frozen, module = "trainconf._core.check")]
pub struct Flags(pub project::Flags, pub Vec<Source>);

#[pymethods]
impl Flags {
    #[new]
    fn new(
        options: &Options,
        names_versions: bool,
        budget: &Bound<'_, PyAny>,
        command: Option<&[u8]>,
        standard_input: Option<&[u8]>,
        estimates: bool,
    ) -> PyResult<Self> {
        let mut options = options.0.clone();
        options.launch.versions = options.launch.versions.for_one_run();
        let texts =
            command.map(pasted::command).into_iter().chain(standard_input.map(pasted::standard_input));
        let texts = texts.collect::<Result<Vec<_>, _>>().or_raise()?;
        let flags =
            project::Flags { options, names_versions, budget: from_python::config(budget)?, estimates };
        Ok(Self(flags.with_pasted(&texts), texts))
    }
}

#[pyclass(frozen, module = "trainconf._core.check")]
pub struct Survey(survey::Survey);

#[pymethods]
impl Survey {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "one for each flag")]
    fn new(
        py: Python<'_>,
        paths: Vec<PathBuf>,
        flags: &Flags,
        exclude: Vec<String>,
        only_configs: bool,
        fix: bool,
        diff: bool,
        unsafe_fixes: bool,
        strict: bool,
    ) -> PyResult<Self> {
        let fixing = match (diff, fix) {
            (true, _) => Fixing::Preview,
            (_, true) => Fixing::Write,
            _ => Fixing::Off,
        };
        let pasted = flags.1.iter().map(|source| source.path.clone()).collect();
        let request = Request {
            paths: paths.iter().map(|path| tidy(path)).collect(),
            pasted,
            flags: flags.0.clone(),
            exclude,
            only_configs,
            fixing,
            unsafe_fixes,
            strict,
        };
        let caller = Interpreter(Mutex::new((Instant::now(), None)));
        let survey = py.detach(|| {
            thread::scope(|scope| {
                // Listing a folder keeps only one core busy. If this thread cannot start, the work is done later.
                if request.paths.iter().any(|path| path.is_dir()) {
                    _ = thread::Builder::new()
                        .stack_size(8 << 20)
                        .spawn_scoped(scope, system::load_program_reader);
                }
                survey::Survey::of(&request, &caller)
            })
        });
        let (_, signal) = caller.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        signal.map_or_else(|| survey.map(Self).or_raise(), Err)
    }

    #[getter]
    fn exit_status(&self) -> u8 {
        self.0.exit_status()
    }

    #[getter]
    fn errors(&self) -> Vec<String> {
        self.0.errors.iter().map(|error| Mask::default().text(&in_words(error)).into_owned()).collect()
    }

    #[getter]
    fn applied(&self) -> Vec<String> {
        self.0.applied.clone()
    }

    #[getter]
    fn changes(&self) -> Vec<(PathBuf, String, String)> {
        self.0.changes.clone()
    }

    fn text(&self, notes: bool, quiet: bool, colour: bool) -> String {
        let render = if quiet { render::survey::quiet_text } else { render::survey::text };
        render(&self.0, notes, colour)
    }

    fn github(&self, notes: bool, quiet: bool) -> String {
        render::survey::github(&self.0, notes, quiet)
    }

    fn json(&self) -> String {
        render::survey::json(&self.0)
    }
}

/// The message of an error, without the system's number for it.
fn in_words(error: &trainconf::Error) -> String {
    let message = error.to_string();
    match error {
        trainconf::Error::Io { .. } => {
            message.rsplit_once(" (os error ").map_or(&*message, |(words, _)| words).to_owned()
        }
        trainconf::Error::Config(_) => message,
    }
}

/// Shows a file, or else the text that the flags hold.
#[pyfunction]
fn show<'py>(py: Python<'py>, file: Option<PathBuf>, flags: &Flags) -> PyResult<Bound<'py, PyDict>> {
    let file = file.as_deref().map(tidy).or_else(|| Some(flags.1.first()?.path.clone())).unwrap_or_default();
    to_python::dict(py, &py.detach(|| trainconf::show::show(&file, &flags.0)).or_raise()?)
}

/// Lets the heap of each thread grow in large steps. It is for a process that ends with its check.
///
/// glibc otherwise asks the system for every page, and stops the other threads while it does.
#[pyfunction]
fn grow_heaps_in_large_steps() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for setting in [libc::M_TOP_PAD, libc::M_MMAP_THRESHOLD] {
        // SAFETY: it only changes a number that the allocator reads, under the allocator's lock.
        unsafe { libc::mallopt(setting, 8 << 20) };
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Flags>()?;
    module.add_class::<Survey>()?;
    module.add_function(wrap_pyfunction!(grow_heaps_in_large_steps, module)?)?;
    module.add_function(wrap_pyfunction!(show, module)?)
}
