//! Text that runs as a script: the main file, sourced files, `eval` and nested shells.

use std::sync::Arc;

use super::{Context, Shell};
use crate::read::Span;
use crate::shell::fault::FaultKind;
use crate::shell::parse::{Parsed, parse};
use crate::shell::state::{Flow, Status};
use crate::shell::text::{HoleKind, Text};
use crate::shell::trace::Place;
use crate::shell::word::Word;
use crate::source::Source;

const SHELLS: [&str; 5] = ["bash", "sh", "dash", "zsh", "ksh"];

/// Parts of the names of files that set up tools and paths, not a launch's settings.
const ENVIRONMENT_FILES: [&str; 12] = [
    "bashrc", "zshrc", "profile", "activate", "conda", "mamba", "/etc/", "lmod", "modules", "setvars",
    "set_env", "/opt/",
];

#[derive(Debug)]
pub struct Script {
    pub text: Text,
    /// `BASH_SOURCE`.
    pub name: Text,
    /// What to point at for text that is written nowhere.
    origin: Place,
    parsed: Parsed,
}

impl Script {
    pub fn new(text: Text, origin: Place, name: Text) -> Self {
        Self { parsed: parse(text.as_str()), text, origin, name }
    }

    pub fn place(&self, span: &Span) -> Place {
        self.text.place_near(span.clone()).unwrap_or_else(|| self.origin.clone())
    }
}

impl Shell<'_> {
    pub fn run_main(&mut self, source: &Arc<Source>) {
        let name = self.state.absolute(&Text::computed(self.files.locate(&source.path).to_string_lossy()));
        self.state.script_name = name.clone();
        let first_line = source.text.lines().next().unwrap_or_default();
        if let Some(interpreter) = first_line.strip_prefix("#!") {
            for flags in interpreter.split_whitespace().filter_map(|word| word.strip_prefix('-')) {
                flags.chars().for_each(|flag| self.set_option(&flag.to_string(), true));
            }
        }
        self.check_encoding(source);
        self.run_script(Arc::new(Script::new(Text::of_source(source), self.here.clone(), name)));
    }

    fn run_script(&mut self, script: Arc<Script>) {
        let (outer, here) = (std::mem::replace(&mut self.script, script.clone()), self.here.clone());
        if let Some(at) = script.parsed.carriage_return {
            self.note_carriage_return(at);
        }
        self.state.status = Status::SUCCESS;
        for chain in script.parsed.list.chunks(1) {
            self.run_list(chain);
            if self.state.flow == Flow::Abandon && self.state.options.errexit {
                self.exit(Status::FAILURE);
            } else if self.state.flow == Flow::Abandon {
                self.state.flow = Flow::Next;
            }
        }
        if let Some(failure) = script.parsed.failure.as_ref().filter(|_| self.goes_on()) {
            let place = self.place(&failure.span);
            match script.text.hole() {
                None if failure.is_syntax_error => {
                    _ = self.fault(FaultKind::Syntax(failure.cause.clone()), place, None)
                }
                None => self.gap_at(place, failure.cause.clone()),
                Some(hole) => {
                    self.gap_at(place, format!("the command could not be read, as {}", hole.reason))
                }
            }
            self.state.status = Status::Unknown;
        }
        self.script = outer;
        if self.state.flow != Flow::Exit {
            self.here = here;
        }
    }

    /// Runs text in this shell.
    pub fn run_text(&mut self, text: Text) {
        if self.spend(text.len() / 4) {
            self.run_script(Arc::new(Script::new(text, self.here.clone(), self.script.name.clone())));
        }
    }

    pub fn eval(&mut self, words: &[Word]) {
        let text = Text::join(words.iter().map(|word| &*word.value), " ");
        // Such as `eval "$(conda shell.bash hook)"`.
        if let Some(hole) = text.hole().filter(|_| text.len() == 1) {
            if !ENVIRONMENT_FILES.iter().any(|part| hole.reason.contains(part)) {
                self.gap(format!("what `eval` runs is not known: {}", hole.reason));
                self.state.unread_file = Some("the text of an `eval`".into());
            }
            self.state.status = self.expected_success();
        } else {
            self.run_text(text);
        }
    }

    fn load(&mut self, name: &Text) -> Option<Arc<Script>> {
        let path = self.state.resolve(name)?;
        let is_on_disk = self.state.written_at(&path).is_none();
        if let Some(script) =
            self.parsed_files.get(&path).filter(|script| is_on_disk && script.name.as_str() == name.as_str())
        {
            return Some(script.clone());
        }
        let text = self.read_file(name).filter(|text| text.len() != 1 || text.hole().is_none())?;
        self.spend(text.len() / 4);
        let script = Arc::new(Script::new(text, self.here.clone(), name.clone()));
        if is_on_disk {
            self.parsed_files.insert(path, script.clone());
        }
        Some(script)
    }

    pub fn source(&mut self, words: &[Word]) {
        let Some((file, arguments)) = words.split_first() else { return };
        let name = file.text_with("...");
        // What these files hold depends on the machine, even where one of that name is at hand.
        let is_environment =
            ENVIRONMENT_FILES.iter().any(|part| name.contains(part) || file.place.text().contains(part));
        let is_own = self.state.resolve(&file.value).is_some_and(|path| {
            !name.ends_with("activate")
                && (!name.starts_with('/') || self.state.cwd.known().is_some_and(|cwd| path.starts_with(cwd)))
        });
        let script = if is_environment && !is_own { None } else { self.load(&file.value) };
        let Some(script) = script else {
            let is_optional =
                self.state.resolve(&file.value).is_some_and(|path| self.optional_files.contains(&path));
            if !(is_environment || is_optional) {
                self.gap(unreadable(file));
                self.state.unread_file = Some(file.place.text().into());
            }
            self.state.status = self.expected_success();
            return;
        };
        let (earlier, here) = (self.jumps.len(), self.here.clone());
        let run = |shell: &mut Self| {
            shell.within(Context { is_sourced: true, is_asked: false, ..shell.context }, |shell| {
                shell.run_script(script)
            });
            shell.land(earlier, &here, |flow| if flow == Flow::Return { Flow::Next } else { flow });
        };
        if arguments.is_empty() { run(self) } else { self.with_arguments(arguments, run) }
    }

    /// Follows a command that starts a shell or a script, and says whether it did.
    pub fn follow_shell(&mut self, words: &[Word]) -> bool {
        let program = words[0].value.as_str();
        let file_name = program.rsplit('/').next().unwrap_or_default();
        if !SHELLS.contains(&file_name) {
            let may_be_script = program.contains('/')
                && ([".sh", ".bash", ".slurm", ".sbatch"].iter().any(|ending| program.ends_with(ending))
                    || (program.starts_with("./") && !file_name.contains('.')));
            let Some(script) = may_be_script.then(|| self.load(&words[0].value)).flatten() else {
                return false;
            };
            let first_line = script.text.as_str().lines().next().unwrap_or_default();
            if first_line.starts_with("#!")
                && !first_line.split(['/', ' ']).any(|word| SHELLS.contains(&word))
            {
                return false;
            }
            self.run_new_shell(script, "", &words[0].value, &words[1..]);
            return true;
        }
        let (mut rest, mut flags) = (&words[1..], String::new());
        while let Some(flag) = rest.first().and_then(Word::known).filter(|word| word.starts_with(['-', '+']))
        {
            let takes_value = !flag.starts_with("--") && flag.ends_with(['o', 'O']);
            if flag.starts_with('-') && !flag.starts_with("--") {
                flags.push_str(flag);
            }
            rest = rest.get(1 + usize::from(takes_value)..).unwrap_or_default();
        }
        let (text, name, arguments) = match rest {
            _ if flags.contains('n') => return false,
            [text, name, arguments @ ..] if flags.contains('c') => {
                (Text::clone(&text.value), name, arguments)
            }
            [text] if flags.contains('c') => (Text::clone(&text.value), &words[0], &[][..]),
            [file, arguments @ ..] if !flags.contains('s') => {
                let Some(script) = self.load(&file.value) else {
                    self.gap(unreadable(file));
                    return false;
                };
                self.run_new_shell(script, &flags, &file.value, arguments);
                return true;
            }
            arguments => (self.take_input(), &words[0], arguments),
        };
        if let Some(hole) = text.hole().filter(|_| text.len() == 1) {
            self.gap(format!("what `{file_name}` runs is not known: {}", hole.reason));
            return false;
        }
        if self.spend(text.len() / 4) {
            let script = Arc::new(Script::new(text, self.here.clone(), Text::default()));
            self.run_new_shell(script, &flags, &name.value, arguments);
        }
        true
    }

    fn run_new_shell(&mut self, script: Arc<Script>, flags: &str, name: &Text, arguments: &[Word]) {
        self.spend(self.state.variables.len());
        self.subshell(|shell| {
            shell.state = shell.state.for_new_shell();
            shell.state.script_name = name.clone();
            flags.chars().for_each(|flag| shell.set_option(&flag.to_string(), true));
            let context = Context {
                is_function: false,
                is_sourced: false,
                is_condition: false,
                is_asked: false,
                ..shell.context
            };
            shell.within(context, |shell| shell.with_arguments(arguments, |shell| shell.run_script(script)));
        });
    }

    /// What `$(...)` gives.
    pub fn substitute(&mut self, run: impl FnOnce(&mut Self)) -> Text {
        let (here, presumed, status) = (self.here.clone(), self.presumed.take(), self.state.status);
        let context = Context { is_substituted: true, is_asked: false, is_printing: false, ..self.context };
        let output = self.within(context, |shell| {
            shell.collecting(|shell| {
                shell.subshell(|shell| {
                    shell.state.options.errexit = false;
                    run(shell);
                });
            })
        });
        self.substitution_status = Some(std::mem::replace(&mut self.state.status, status));
        (self.here, self.presumed) = (here, presumed);
        let output = output.part(output.as_str().trim_end_matches('\n'));
        if output.left_to_caller().is_some() { output.blurred(HoleKind::Unset) } else { output }
    }
}

fn unreadable(file: &Word) -> String {
    match &file.text {
        Ok(name) => format!("the script {name} could not be read"),
        Err(unknown) => format!("the script {} could not be read, as {}", file.place.text(), unknown.reason),
    }
}
