//! Reads a Bash script and says which commands it would start, without running anything.
//!
//! The script is followed as if started without arguments. What only a run could tell is an [`Unknown`] with a
//! reason, and every known byte remembers where it is written.

mod builtins;
mod expand;
mod fault;
mod mend;
mod parse;
mod run;
mod state;
mod text;
mod tools;
mod trace;
mod word;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use fault::{Fault, FaultKind};
pub use trace::{Command, Gap, Place, Trace, Written};
pub use word::{Expansion, Unknown, Word};

use crate::source::Source;
use run::Shell;
use state::State;

/// Holds the deepest script that the limits allow, whatever thread calls. Only the pages in use take memory.
/// A thread that has so much to spare is saved the making of a stack for each script.
pub const STACK_BYTES: usize = 64 << 20;

/// The files that a script can see. Paths are joined to the working folder and have no `.` or `..` inside.
pub trait Files {
    /// The text of a file, if it is there and is text.
    fn read(&self, path: &Path) -> Option<Arc<Source>>;
    /// Whether a file is there.
    fn is_file(&self, path: &Path) -> bool;
    /// Whether a folder is there.
    fn is_folder(&self, path: &Path) -> bool;
    /// Where the first script lies, given the path that its source carries. A relative result counts from [`Start::cwd`].
    fn locate(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }
}

/// Where a script starts, and what its caller has exported.
#[derive(Clone, Debug, Default)]
pub struct Start {
    /// The working folder, as an absolute path.
    pub cwd: PathBuf,
    /// Names and values. `Err` means set, to a value that is unknown for this reason.
    pub variables: Vec<(String, Result<String, String>)>,
}

/// Follows a script from its first line.
pub fn evaluate(script: &Arc<Source>, start: &Start, files: &dyn Files) -> Trace {
    stacker::maybe_grow(STACK_BYTES, STACK_BYTES, || {
        let place = Place { source: script.clone(), span: 0..0 };
        let mut state = State::new(&start.cwd);
        state.export_all(&start.variables, &place);
        let mut shell = Shell::new(state, place, Arc::default(), files);
        shell.run_main(script);
        shell.finish()
    })
}

/// Follows `words` as a command that `parent` starts with more `variables`, as `srun` starts what stands after
/// its own flags. A shell or a script is followed; any other command is the only one of the trace.
pub fn evaluate_nested(
    parent: &Command,
    words: &[Word],
    variables: &[(String, Result<String, String>)],
    files: &dyn Files,
) -> Trace {
    stacker::maybe_grow(STACK_BYTES, STACK_BYTES, || {
        let mut state = State::clone(&parent.state);
        state.export_all(variables, &parent.place);
        state.is_doubtful = !parent.is_certain;
        let mut shell = Shell::new(state, parent.place.clone(), parent.reads.clone(), files);
        shell.run_wrapped(words);
        shell.finish()
    })
}

/// As [`evaluate_nested`], for `ssh`: the words are joined, and a shell reads them as a script.
pub fn evaluate_remote(
    parent: &Command,
    words: &[Word],
    variables: &[(String, Result<String, String>)],
    files: &dyn Files,
) -> Trace {
    let Some(first) = words.first() else { return Trace::default() };
    let script = first.with_value(text::Text::join(words.iter().map(|word| &*word.value), " "), false);
    evaluate_nested(parent, &[first.with_text("bash"), first.with_text("-c"), script], variables, files)
}
