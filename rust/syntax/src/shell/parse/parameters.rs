//! Reads what follows a `$`.

use std::sync::Arc;

use super::lexer::{Lexed, Lexer};
use super::name_length;
use super::tree::{Index, Operation, Parameter, Part};
use super::words::{Quoting, unescape};
use crate::limits::SCRIPT_EXPRESSION_BYTES;
use crate::read::Span;

impl<'a> Lexer<'a> {
    /// Reads an expansion, or passes a `$` that is plain text.
    pub fn dollar(&mut self, quoting: Quoting) -> Lexed<Option<Part>> {
        let start = self.at;
        self.at += 1;
        let part = match self.peek() {
            Some(b'\'') if quoting == Quoting::None => self.ansi_quoted()?,
            Some(b'"') if quoting == Quoting::None => self.double_quoted()?,
            Some(b'(') => match self.arithmetic(b"")? {
                Some(parts) => Part::Arithmetic(parts.concat().into(), start..self.at),
                None => {
                    self.at += 1;
                    Part::Substitution(Arc::new(self.nested(|lexer| lexer.commands(Some(start..start + 2)))?))
                }
            },
            Some(b'[') => Part::Arithmetic(self.nested(Self::subscript)?.into(), start..self.at),
            Some(b'{') => Part::Parameter(Arc::new(self.nested(|lexer| lexer.braced(quoting))?)),
            _ => match self.parameter_name(1) {
                "" => return Ok(None),
                name => simple(name, Operation::None, start..self.at),
            },
        };
        Ok(Some(part))
    }

    /// A part whose value is unknown.
    pub fn unfollowed(&self, span: Span) -> Part {
        simple("?", Operation::Other, span)
    }

    /// Reads `((...))` and cuts it at `separators`, unless these are two brackets of their own.
    pub fn arithmetic(&mut self, separators: &[u8]) -> Lexed<Option<Vec<Vec<Part>>>> {
        let Some(inside) = self.rest().strip_prefix("((") else { return Ok(None) };
        let mut open = 1;
        let length = inside.bytes().take(SCRIPT_EXPRESSION_BYTES * 8).position(|byte| {
            open += i32::from(byte == b'(') - i32::from(byte == b')');
            open == 0
        });
        let Some(length) = length.filter(|length| inside[*length..].starts_with("))")) else {
            // A quoted bracket can mislead this count, and Bash has its own ways with such text.
            self.has_rare_syntax = true;
            return Ok(None);
        };
        self.at += 2;
        let end = self.at + length;
        let sections =
            self.up_to(end, |lexer| {
                let mut sections = Vec::new();
                while lexer.at <= end {
                    sections.push(lexer.nested(|lexer| {
                        lexer.parts(Quoting::Double, &mut |byte| separators.contains(&byte))
                    })?);
                    lexer.at += 1;
                }
                Ok(sections)
            });
        // Bash meets a mistake inside arithmetic only on expanding it.
        self.has_rare_syntax |= sections.is_err();
        self.at = end + 2;
        sections.map(Some)
    }

    fn ansi_quoted(&mut self) -> Lexed<Part> {
        let mut at = self.at + 1;
        let end = self.escaped_up_to(b'\'')?;
        let mut parts = Vec::new();
        while let Some(length) = self.text[at..end].find('\\') {
            let (made, skipped) = unescape(&self.text[at + length + 1..end]).unwrap_or(('\\', 0));
            parts.extend([Part::Quoted(at..at + length), Part::Made(made.to_string().into())]);
            at += length + 1 + skipped;
        }
        parts.push(Part::Quoted(at..end));
        Ok(Part::DoubleQuoted(parts.into()))
    }

    fn subscript(&mut self) -> Lexed<Vec<Part>> {
        let start = self.at;
        self.at += 1;
        // Bash looks for the `]` only when it expands the word, so a missing one is no sure syntax error.
        let had_rare_syntax = std::mem::replace(&mut self.has_rare_syntax, true);
        let parts = self.balanced(Quoting::None, *b"[]", b"]")?;
        self.has_rare_syntax = had_rare_syntax || self.text[start..self.at].contains('\n');
        if self.eat("]") { Ok(parts) } else { Err(self.unclosed(start..start + 1)) }
    }

    fn parameter_name(&mut self, most_digits: usize) -> &'a str {
        let rest = self.rest();
        let length = match rest.bytes().next() {
            Some(b'0'..=b'9') => rest.bytes().take(most_digits).take_while(u8::is_ascii_digit).count(),
            Some(b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!') => 1,
            _ => name_length(rest),
        };
        self.at += length;
        &rest[..length]
    }

    fn braced(&mut self, quoting: Quoting) -> Lexed<Parameter> {
        let start = self.at - 1;
        self.at += 1;
        let has_name_next = self
            .rest()
            .as_bytes()
            .get(1)
            .is_some_and(|byte| byte.is_ascii_alphanumeric() || b"_@*#".contains(byte));
        let is_length = has_name_next && self.eat("#");
        let mut is_indirect = has_name_next && !is_length && self.eat("!");
        let name: smol_str::SmolStr =
            if self.rest().starts_with("${") { "" } else { self.parameter_name(9) }.into();
        let index = if self.eat("[@]") {
            Index::All { is_joined: false }
        } else if self.eat("[*]") {
            Index::All { is_joined: true }
        } else if self.peek() == Some(b'[') {
            Index::At(self.subscript()?)
        } else {
            Index::None
        };
        let mut operation = if name.is_empty() {
            Operation::Bad
        } else if is_length {
            Operation::Length
        } else if is_indirect && matches!(index, Index::All { .. }) {
            is_indirect = false;
            Operation::Keys
        } else if is_indirect && (self.rest().starts_with("*}") || self.rest().starts_with("@}")) {
            self.at += 1;
            Operation::Names
        } else {
            self.operation(quoting)?
        };
        if !self.operand(Quoting::None, b"}")?.is_empty() && !matches!(operation, Operation::Other) {
            operation = Operation::Bad;
        }
        if !self.eat("}") {
            return Err(self.unclosed(start..start + 2));
        }
        Ok(Parameter { name, index, is_indirect, operation, span: start..self.at })
    }

    fn operand(&mut self, quoting: Quoting, stops: &[u8]) -> Lexed<Vec<Part>> {
        self.parts(quoting, &mut |byte| stops.contains(&byte))
    }

    fn operation(&mut self, quoting: Quoting) -> Lexed<Operation> {
        let has_colon = self.eat(":");
        let Some(sign) = self.peek().filter(|sign| *sign != b'}') else {
            return Ok(if has_colon { Operation::Bad } else { Operation::None });
        };
        if has_colon && !b"-=?+".contains(&sign) {
            let offset = self.balanced(Quoting::Double, *b"()", b":}")?;
            let length = if self.eat(":") { Some(self.operand(Quoting::Double, b"}")?) } else { None };
            return Ok(Operation::Slice { offset, length });
        }
        if !b"-=?+#%/^,@~".contains(&sign) {
            return Ok(Operation::Bad);
        }
        self.at += 1;
        let is_doubled = b"#%^,".contains(&sign) && self.peek() == Some(sign);
        self.at += usize::from(is_doubled);
        Ok(match sign {
            b'-' | b'=' | b'?' | b'+' => {
                let quoting = if quoting == Quoting::None { quoting } else { Quoting::Double };
                Operation::Default { sign, has_colon, word: self.operand(quoting, b"}")? }
            }
            b'#' | b'%' => {
                let pattern = self.operand(Quoting::None, b"}")?;
                Operation::Strip { is_suffix: sign == b'%', is_longest: is_doubled, pattern }
            }
            b'/' => {
                let mode = self.peek().filter(|mode| b"/#%".contains(mode));
                self.at += usize::from(mode.is_some());
                let mut pattern = Vec::new();
                if mode == Some(b'/') && self.eat("/") {
                    pattern.push(Part::Literal(self.at - 1..self.at));
                }
                pattern.extend(self.operand(Quoting::None, b"/}")?);
                self.eat("/");
                Operation::Replace { mode, pattern, with: self.operand(Quoting::None, b"}")? }
            }
            b'^' | b',' if self.peek() == Some(b'}') => {
                Operation::Case { is_upper: sign == b'^', is_all: is_doubled }
            }
            b'@' if self.eat("Q") => Operation::Quote,
            b'@' if self.eat("U") => Operation::Case { is_upper: true, is_all: true },
            b'@' if self.eat("L") => Operation::Case { is_upper: false, is_all: true },
            _ => Operation::Other,
        })
    }
}

fn simple(name: &str, operation: Operation, span: Span) -> Part {
    Part::Parameter(Arc::new(Parameter {
        name: name.into(),
        index: Index::None,
        is_indirect: false,
        operation,
        span,
    }))
}
