//! Turns the text of a script into a tree.
//!
//! The grammar is `brush-parser`'s. Its tokenizer and word parser are not used: they lose the positions of words
//! after a continuation, in arrays and in defaults, and their time doubles with each level of nesting.

mod grammar;
mod lexer;
mod parameters;
pub mod tree;
mod words;

pub use words::unescape;

use crate::limits::SCRIPT_BYTES;
use crate::read::Span;
use lexer::Lexer;
use tree::List;

/// A script as far as it could be read. Bash too runs the lines that stand before a syntax error.
#[derive(Debug, Default)]
pub struct Parsed {
    pub list: List,
    pub failure: Option<Failure>,
    /// The first carriage return that ends a line outside comments and here-documents.
    pub carriage_return: Option<usize>,
}

/// Why reading ended early.
#[derive(Clone, Debug)]
pub struct Failure {
    pub span: Span,
    pub cause: String,
    /// Bash refuses the text too.
    pub is_syntax_error: bool,
}

impl Failure {
    fn syntax(span: Span, cause: impl Into<String>) -> Self {
        Self { span, cause: cause.into(), is_syntax_error: true }
    }

    fn limit(at: usize, cause: String) -> Self {
        Self { span: at..at, cause, is_syntax_error: false }
    }
}

pub fn parse(text: &str) -> Parsed {
    let mut parsed = Parsed::default();
    if text.len() > SCRIPT_BYTES {
        let cause = format!("the script is larger than {} MiB, which is the limit", SCRIPT_BYTES >> 20);
        return Parsed { failure: Some(Failure::limit(0, cause)), ..parsed };
    }
    let mut lexer = Lexer::new(text);
    while lexer.peek().is_some() {
        match lexer.commands(None) {
            Ok(list) => parsed.list.extend(list),
            Err(mut failure) => {
                if failure.is_syntax_error && lexer.has_rare_syntax {
                    failure.is_syntax_error = false;
                    failure.cause = "the syntax from here on could not be read".into();
                }
                parsed.failure = Some(failure);
                break;
            }
        }
    }
    Parsed { carriage_return: lexer.carriage_return, ..parsed }
}

/// The span of text such as `<your data>` that starts at this offset.
pub fn placeholder_at(text: &str, start: usize) -> Option<Span> {
    let rest = text.get(start..)?.strip_prefix('<')?;
    let length = rest.find(|c: char| !c.is_alphanumeric() && !" _-/:".contains(c))?;
    let inside = &rest[..length];
    let ends_in_descriptor = inside.ends_with(" 1") || inside.ends_with(" 2");
    (rest[length..].starts_with('>') && !inside.is_empty() && inside.trim() == inside && !ends_in_descriptor)
        .then_some(start..start + length + 2)
}

/// Whether a variable can have this name.
pub fn is_name(text: &str) -> bool {
    !text.is_empty() && name_length(text) == text.len()
}

/// The bytes at the start of `text` that make a variable's name.
pub fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}
