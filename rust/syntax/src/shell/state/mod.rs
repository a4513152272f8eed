//! All that a shell remembers at one point of a script. It is cheap to copy, so that both sides of an unknown
//! condition can be followed.

mod merge;
mod variable;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use smol_str::SmolStr;

pub use variable::{Key, Value, Variable};

use super::parse::tree::Node;
use super::run::Script;
use super::text::{Field, HoleKind, Text};
use super::trace::Place;

#[derive(Clone, Debug, Default)]
pub struct State {
    pub variables: Arc<HashMap<SmolStr, Arc<Variable>>>,
    /// The variables that the running function has made local, each with what it hides.
    pub hidden: Vec<(SmolStr, Option<Arc<Variable>>)>,
    pub functions: Arc<HashMap<SmolStr, Function>>,
    pub arguments: Arc<Vec<Field>>,
    /// The arguments are those of the script's caller, who may give some.
    pub has_callers_arguments: bool,
    /// `$0`.
    pub script_name: Text,
    /// The working folder, or why it is unknown.
    pub cwd: Text,
    pub pushed_folders: Vec<Text>,
    pub options: Options,
    pub status: Status,
    pub flow: Flow,
    /// What is left to read from standard input, if the script supplies it.
    pub input: Option<Text>,
    /// What has been printed, if the script collects it.
    pub output: Option<Text>,
    /// The files and folders that the script has made.
    pub written: Arc<BTreeMap<PathBuf, Arc<Made>>>,
    /// A sourced file that could not be read, and so may have set any variable.
    pub unread_file: Option<Arc<str>>,
    /// Whether the script gets here depends on something unknown.
    pub is_doubtful: bool,
}

/// The text of a file, or `None` for a folder, and the command that made it.
type Made = (Option<Text>, Place);

#[derive(Clone, Debug)]
pub struct Function {
    pub body: Arc<Node>,
    pub script: Arc<Script>,
    pub is_exported: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub errexit: bool,
    pub nounset: bool,
    pub allexport: bool,
    pub noglob: bool,
    pub pipefail: bool,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Known(u8),
    /// The status when the caller gives no arguments and sets no variables.
    Presumed(u8),
    Unknown,
}

impl Default for Status {
    fn default() -> Self {
        Self::SUCCESS
    }
}

impl Status {
    pub const SUCCESS: Self = Self::Known(0);
    pub const FAILURE: Self = Self::Known(1);

    pub fn of(truth: Option<bool>) -> Self {
        truth.map_or(Self::Unknown, |is_true| Self::Known(u8::from(!is_true)))
    }

    pub fn code(self) -> Option<u8> {
        match self {
            Self::Known(code) | Self::Presumed(code) => Some(code),
            Self::Unknown => None,
        }
    }

    pub fn truth(self) -> Option<bool> {
        self.code().map(|code| code == 0)
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Presumed(code) => Self::Presumed(u8::from(code == 0)),
            other => Self::of(other.truth().map(|is_true| !is_true)),
        }
    }

    pub fn presumed(self) -> Self {
        self.code().map_or(self, Self::Presumed)
    }
}

/// Where the shell goes next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Next,
    /// Leaves this many loops.
    Break(usize),
    Continue(usize),
    Return,
    /// Drops the rest of the top-level command, as after a failed expansion.
    Abandon,
    Exit,
}

impl State {
    pub fn new(cwd: &Path) -> Self {
        Self { cwd: Text::computed(cwd.to_string_lossy()), has_callers_arguments: true, ..Self::default() }
    }

    pub fn export_all(&mut self, variables: &[(String, Result<String, String>)], place: &Place) {
        for (name, value) in variables {
            let text = match value {
                Ok(text) => Text::computed(text),
                Err(reason) => Text::unknown(reason, HoleKind::NotEmpty),
            };
            let mut variable = Variable::new(Value::Scalar(text), place.clone());
            variable.is_exported = true;
            self.put(name, Some(Arc::new(variable)));
        }
    }

    /// Replaces or forgets a variable, whatever its attributes.
    pub fn put(&mut self, name: &str, variable: Option<Arc<Variable>>) {
        let variables = Arc::make_mut(&mut self.variables);
        match variable {
            Some(variable) => variables.insert(name.into(), variable),
            None => variables.remove(name),
        };
    }

    /// The state that a new shell starts with.
    pub fn for_new_shell(&self) -> Self {
        let variables = self.variables.iter().filter_map(|(name, variable)| {
            let inherited = match &variable.value {
                Value::Scalar(_) if variable.is_exported => variable.inherited(),
                Value::Unset => variable.inherited(),
                _ => return None,
            };
            Some((name.clone(), Arc::new(inherited)))
        });
        let functions = self.functions.iter().filter(|(_, function)| function.is_exported);
        Self {
            variables: Arc::new(variables.collect()),
            functions: Arc::new(functions.map(|(name, function)| (name.clone(), function.clone())).collect()),
            hidden: Vec::new(),
            pushed_folders: Vec::new(),
            options: Options::default(),
            ..self.clone()
        }
    }

    /// The absolute path that a name stands for here.
    pub fn resolve(&self, name: &Text) -> Option<PathBuf> {
        let name = Path::new(name.known().filter(|name| !name.is_empty())?);
        let joined = if name.has_root() { name.to_owned() } else { Path::new(self.cwd.known()?).join(name) };
        let mut path = PathBuf::new();
        for component in joined.components() {
            match component {
                Component::ParentDir => drop(path.pop()),
                Component::CurDir => {}
                other => path.push(other),
            }
        }
        Some(path)
    }

    /// The absolute path that a name stands for here, as text that may be partly unknown.
    pub fn absolute(&self, name: &Text) -> Text {
        match self.resolve(name) {
            Some(path) => Text::computed(path.to_string_lossy()).derived_from(name),
            None if name.known().is_some() => Text::join([&self.cwd, name], "/"),
            None if name.as_str().starts_with('/') => name.clone(),
            None => name.blurred(HoleKind::NotEmpty),
        }
    }

    pub fn write(&mut self, path: PathBuf, text: Option<Text>, place: Place) {
        Arc::make_mut(&mut self.written).insert(path, Arc::new((text, place)));
    }

    /// What the script has put at a path. Inside a copy of something unknown, all is unknown.
    pub fn written_at(&self, path: &Path) -> Option<(Option<&Text>, &Place)> {
        let is_opaque = |text: &Text| text.len() == 1 && text.hole().is_some();
        let around = || {
            let mut folders = path.ancestors().filter_map(|folder| self.written.get(folder));
            folders.find(|entry| entry.0.as_ref().is_some_and(is_opaque))
        };
        self.written.get(path).or_else(around).map(|entry| (entry.0.as_ref(), &entry.1))
    }
}
