//! The ways in which a script breaks its own commands.

use super::trace::Place;
use super::word::Word;

/// A mistake in how a script is written.
#[derive(Clone, Debug)]
pub struct Fault {
    /// What is wrong.
    pub kind: FaultKind,
    /// The text that is wrong.
    pub place: Place,
    /// What to write in its place, where the cure is evident.
    pub replacement: Option<String>,
    /// The commands that it cuts or damages, as indexes into the trace's commands.
    pub commands: Vec<usize>,
    /// The words that were meant for such a command and never reach it.
    pub lost: Vec<Word>,
    /// False under a condition that is unknown.
    pub is_certain: bool,
}

/// What is wrong with a script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// Bash refuses the text for this cause, and runs nothing from there on.
    Syntax(String),
    /// A blank follows the backslash that should continue a line.
    BlankAfterBackslash,
    /// A comment follows the backslash that should continue a line.
    CommentAfterBackslash,
    /// A backslash and a blank in the middle of a line glue the blank to the next argument.
    EscapedBlank,
    /// A backslash touches the text on both sides of the line break, so two arguments become one.
    GluedLines,
    /// A comment ends a continued command early.
    CommentInCommand,
    /// An empty line ends a continued command early.
    BlankLineInCommand,
    /// A line lacks its backslash, so the flags on the next line run as a command.
    MissingBackslash,
    /// Assignments are cut off from the command on the next line, which runs without these variables.
    AssignmentsApart(Vec<String>),
    /// This text in angle brackets waits to be filled in. Bash reads it as two redirections.
    Placeholder(String),
    /// A line starts with a flag, and no command stands before it.
    StrayFlags,
    /// A backslash on a command's last line pulls the next command into it.
    ExtraBackslash,
    /// Lines end in CR LF. The place covers them all.
    CarriageReturns,
    /// The file starts with a byte order mark. The place is empty, as a source's text leaves the mark out.
    ByteOrderMark,
    /// The file is in UTF-16.
    Utf16,
    /// A blank stands beside the `=` that should set this variable.
    SpacedAssignment(String),
    /// A quote, dash or space from a word processor stands where the plain one is meant.
    Typographic(char),
    /// This variable is sure to be unset under `set -u`.
    Unbound(String),
    /// This `${...}` is no form that Bash knows.
    BadSubstitution(String),
    /// Arithmetic fails for this cause.
    Arithmetic(String),
    /// Under `set -e` the script ends at this builtin, which reports a failure although it did its work.
    EndsUnderErrexit(String),
}

impl Fault {
    /// Whether the flags that run as a command stand apart from the command before, and so may be kept there on purpose.
    pub fn may_be_parked(&self) -> bool {
        self.kind == FaultKind::MissingBackslash && self.place.text().matches('\n').count() > 1
    }

    /// What is wrong and what follows from it, as a sentence without its full stop.
    pub fn message(&self) -> String {
        match &self.kind {
            FaultKind::Syntax(cause) => format!("bash stops with a syntax error: {cause}"),
            FaultKind::BlankAfterBackslash => {
                "a space follows the backslash, so it does not continue the line and adds a stray argument".into()
            }
            FaultKind::CommentAfterBackslash => {
                "a comment follows the backslash, so it does not continue the line and adds a stray argument".into()
            }
            FaultKind::EscapedBlank => {
                "a backslash in the middle of the line makes the space after it part of an argument".into()
            }
            FaultKind::GluedLines => {
                "no space stands before the backslash or on the next line, so two arguments become one".into()
            }
            FaultKind::CommentInCommand => {
                "a comment ends the continued command, so the lines after it run as a command of their own".into()
            }
            FaultKind::BlankLineInCommand => {
                "an empty line ends the continued command, so the lines after it run as a command of their own"
                    .into()
            }
            FaultKind::MissingBackslash => {
                "the line has no backslash to continue it, so the next line runs as a command of its own".into()
            }
            FaultKind::AssignmentsApart(names) => format!(
                "no backslash joins the assignments to the command after them, so it does not get {}",
                names.join(", ")
            ),
            FaultKind::Placeholder(text) => format!(
                "the placeholder {text} is not filled in; bash takes it for a redirection from a file that is \
                 not there, and does not start the command"
            ),
            FaultKind::StrayFlags => "the line starts with a flag, which bash tries to run as a command".into(),
            FaultKind::ExtraBackslash => {
                "the backslash continues the line, so the next command becomes arguments of this one".into()
            }
            FaultKind::CarriageReturns => "the lines end in CRLF, as on Windows; bash takes the carriage return \
                                           for text, which spoils values and line continuations"
                .into(),
            FaultKind::ByteOrderMark => {
                "the file starts with a byte order mark (BOM), which bash takes for part of the first line".into()
            }
            FaultKind::Utf16 => "the file is in UTF-16, which bash cannot run; save it as UTF-8".into(),
            FaultKind::SpacedAssignment(name) => {
                format!("a space stands beside the =, so {name} does not get this value")
            }
            FaultKind::Typographic(found) => {
                let name = match found {
                    '\u{2010}'..='\u{2015}' | '\u{2212}' => "a typographic dash",
                    '\u{2018}'..='\u{201f}' => "a typographic quote",
                    _ => "a no-break or invisible space",
                };
                format!("{name} (U+{:04X}) stands here, which bash passes on as plain text", u32::from(*found))
            }
            FaultKind::Unbound(name) => format!("${name} is not set here, so `set -u` ends the script"),
            FaultKind::BadSubstitution(text) => format!("{text} is a bad substitution, so bash drops the command"),
            FaultKind::Arithmetic(cause) => format!("the arithmetic fails: {cause}"),
            FaultKind::EndsUnderErrexit(name) => {
                format!("`set -e` ends the script here without a word, because {name}")
            }
        }
    }
}
