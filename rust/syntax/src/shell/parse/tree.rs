//! A parsed script. Spans are byte offsets in the text that was parsed.

use std::sync::{Arc, OnceLock};

use smol_str::SmolStr;

use crate::read::Span;

pub type List = Vec<Chain>;

/// Pipelines joined by `&&` and `||`.
#[derive(Debug)]
pub struct Chain {
    pub first: Pipeline,
    /// Each later pipeline, after whether it runs on success.
    pub rest: Vec<(bool, Pipeline)>,
    pub is_background: bool,
}

#[derive(Debug)]
pub struct Pipeline {
    pub is_negated: bool,
    pub nodes: Vec<Node>,
}

/// A command of any kind.
#[derive(Debug)]
pub struct Node {
    pub kind: Kind,
    pub redirects: Vec<Redirect>,
    /// All of a simple command, or the first word of a compound one.
    pub span: Span,
}

#[derive(Debug)]
pub enum Kind {
    Simple(Vec<RawWord>),
    Group(List),
    Subshell(List),
    If { arms: Vec<(List, List)>, otherwise: List },
    Case { subject: RawWord, arms: Vec<CaseArm> },
    For { name: SmolStr, words: Option<Vec<RawWord>>, is_menu: bool, body: List },
    Count { start: Vec<Part>, condition: Vec<Part>, step: Vec<Part>, body: List },
    While { condition: List, is_until: bool, body: List },
    Function { name: SmolStr, body: Arc<Node> },
    Arithmetic(Vec<Part>),
    Test(Test),
}

#[derive(Debug)]
pub struct CaseArm {
    pub patterns: Vec<RawWord>,
    pub body: List,
    pub ending: brush_parser::ast::CaseItemPostAction,
}

/// What stands inside `[[ ]]`.
#[derive(Debug)]
pub enum Test {
    And(Box<Test>, Box<Test>),
    Or(Box<Test>, Box<Test>),
    Not(Box<Test>),
    Unary(SmolStr, RawWord),
    Binary(RawWord, SmolStr, RawWord),
}

#[derive(Clone, Debug)]
pub struct Redirect {
    pub descriptor: Option<u32>,
    pub operator: &'static str,
    pub target: RawWord,
    /// The lines of a here-document, which the lexer meets only after the rest of the command.
    pub document: Option<Arc<OnceLock<Vec<Part>>>>,
}

/// A word before expansion.
#[derive(Clone, Debug, Default)]
pub struct RawWord {
    pub parts: Vec<Part>,
    pub span: Span,
    /// The same word read as an assignment, if it has that shape.
    pub assignment: Option<Arc<Assignment>>,
}

impl RawWord {
    /// The word's text, if nothing in it is quoted or expanded.
    pub fn plain<'a>(&self, script: &'a str) -> Option<&'a str> {
        match self.parts.as_slice() {
            [Part::Literal(span)] => Some(&script[span.clone()]),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub struct Assignment {
    /// Empty for `[key]=value` inside an array.
    pub name: SmolStr,
    pub index: Option<Vec<Part>>,
    pub is_append: bool,
    pub value: Vec<Part>,
    /// The elements of `name=(...)`.
    pub elements: Option<Vec<RawWord>>,
}

#[derive(Clone, Debug)]
pub enum Part {
    Literal(Span),
    /// Text inside single quotes or after a backslash.
    Quoted(Span),
    /// What an escape or a range in braces stands for.
    Made(SmolStr),
    DoubleQuoted(Arc<[Part]>),
    Parameter(Arc<Parameter>),
    Substitution(Arc<List>),
    /// The text between backquotes, which Bash parses only when it gets there.
    Backquoted(Span),
    Arithmetic(Arc<[Part]>, Span),
    /// `<(...)` or `>(...)`.
    Process(Arc<List>),
}

/// `$name` or `${...}`.
#[derive(Debug)]
pub struct Parameter {
    pub name: SmolStr,
    pub index: Index,
    pub is_indirect: bool,
    pub operation: Operation,
    pub span: Span,
}

#[derive(Debug)]
pub enum Index {
    None,
    /// `[@]`, or `[*]`, which is joined.
    All {
        is_joined: bool,
    },
    At(Vec<Part>),
}

#[derive(Debug)]
pub enum Operation {
    None,
    Length,
    Keys,
    /// `${!prefix*}`.
    Names,
    /// One of `-`, `=`, `?` and `+`. After a colon, an empty value counts as unset.
    Default {
        sign: u8,
        has_colon: bool,
        word: Vec<Part>,
    },
    Strip {
        is_suffix: bool,
        is_longest: bool,
        pattern: Vec<Part>,
    },
    /// `mode` is `/` for all, `#` for the start, `%` for the end, or none for the first match.
    Replace {
        mode: Option<u8>,
        pattern: Vec<Part>,
        with: Vec<Part>,
    },
    Slice {
        offset: Vec<Part>,
        length: Option<Vec<Part>>,
    },
    Case {
        is_upper: bool,
        is_all: bool,
    },
    Quote,
    /// A form that Bash knows and that is not followed.
    Other,
    /// A form that Bash refuses.
    Bad,
}
