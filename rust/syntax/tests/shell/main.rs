//! The Bash evaluator, against real Bash and against tables of cases.

#[cfg(target_os = "linux")]
mod against_bash;
mod bad_input;
mod faults;
mod generator;
mod origins;
mod unknowns;

use std::path::Path;
use std::sync::Arc;

use trainconf_syntax::shell::{Files, Start, Trace, evaluate};
use trainconf_syntax::source::Source;

/// Files by their absolute path.
struct Memory<'a>(&'a [(&'a str, &'a str)]);

impl Files for Memory<'_> {
    fn read(&self, path: &Path) -> Option<Arc<Source>> {
        let (_, text) = self.0.iter().find(|(name, _)| Path::new(name) == path)?;
        Source::decode(path, text.as_bytes()).ok().map(Arc::new)
    }

    fn is_file(&self, path: &Path) -> bool {
        self.read(path).is_some()
    }

    fn is_folder(&self, path: &Path) -> bool {
        self.0.iter().any(|(name, _)| Path::new(name).starts_with(path) && Path::new(name) != path)
    }
}

/// Follows `/repo/run.sh` from `/repo`, beside these files.
fn follow_with(script: &str, files: &[(&str, &str)]) -> Trace {
    let source = Arc::new(Source::decode(Path::new("/repo/run.sh"), script.as_bytes()).unwrap());
    evaluate(&source, &Start { cwd: "/repo".into(), variables: Vec::new() }, &Memory(files))
}

fn follow(script: &str) -> Trace {
    follow_with(script, &[])
}

/// Each `run` command. `?` is an unknown piece, `...` follows a word that may split, and `maybe` marks a doubt.
fn runs(trace: &Trace) -> String {
    let shown =
        trace.commands.iter().filter(|command| command.words[0].known() == Some("run")).map(|command| {
            let words = command.words[1..]
                .iter()
                .map(|word| word.text_with("?") + if word.may_split() { "..." } else { "" });
            (!command.is_certain)
                .then(|| "maybe".to_owned())
                .into_iter()
                .chain(words)
                .collect::<Vec<_>>()
                .join(" ")
        });
    shown.collect::<Vec<_>>().join("; ")
}
