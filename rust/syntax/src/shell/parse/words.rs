//! Reads one word into its quoted, literal and expanded parts.

use std::sync::Arc;

use super::lexer::{Lexed, Lexer};
use super::tree::{Assignment, Part, RawWord};
use super::{Failure, name_length};
use crate::limits::SCRIPT_EXPRESSION_BYTES;

/// What surrounds the text that is being read.
#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    None,
    Double,
    Document { strips_tabs: bool },
}

fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

impl Lexer<'_> {
    /// Reads a word, which is empty if an operator stands here.
    pub fn word(&mut self) -> Lexed<RawWord> {
        self.word_with_key(name_length(self.rest()) > 0)
    }

    /// With `may_have_key`, blanks and operators inside the brackets of `name[key]=` do not end the word.
    fn word_with_key(&mut self, may_have_key: bool) -> Lexed<RawWord> {
        let start = self.at;
        let mut parts = Vec::new();
        if let Some(key) = self.rest()[name_length(self.rest())..].strip_prefix('[').filter(|_| may_have_key)
        {
            let end = key.bytes().take(SCRIPT_EXPRESSION_BYTES).position(|byte| matches!(byte, b']' | b'\n'));
            match end.map(|end| &key[end..]) {
                Some(rest)
                    if rest.starts_with("]=")
                        && !key[..key.len() - rest.len()].contains(['\'', '"', '$', '`']) =>
                {
                    parts = self.parts(Quoting::None, &mut |byte| byte == b']')?;
                }
                Some(rest)
                    if rest.starts_with(']') && !key[..key.len() - rest.len()].bytes().any(ends_word) => {}
                _ => self.has_rare_syntax = true,
            }
        }
        loop {
            for part in self.parts(Quoting::None, &mut ends_word)? {
                match (parts.last_mut(), part) {
                    (Some(Part::Literal(last)), Part::Literal(next)) if last.end == next.start => {
                        last.end = next.end
                    }
                    (_, part) => parts.push(part),
                }
            }
            let at = self.at;
            let after_pattern_sign = matches!(parts.last(), Some(Part::Literal(span)) if self.text[span.clone()].ends_with(['?', '*', '+', '@', '!']));
            if self.eat("<(") || self.eat(">(") {
                parts.push(Part::Process(Arc::new(self.nested(|lexer| lexer.commands(Some(at..at + 2)))?)));
            } else if after_pattern_sign && self.eat("(") {
                parts.push(Part::Literal(at..at + 1));
                parts.extend(self.balanced(Quoting::None, *b"()", b")")?);
                if !self.eat(")") {
                    return Err(self.unclosed(at..at + 1));
                }
                parts.push(Part::Literal(self.at - 1..self.at));
            } else {
                break;
            }
        }
        if self.text[start..self.at].ends_with('\r') && matches!(self.peek(), Some(b'\n')) {
            self.carriage_return.get_or_insert(self.at - 1);
        }
        let mut assignment = self.assignment(&parts);
        // A continuation inside a name hides an assignment.
        self.has_rare_syntax |=
            assignment.is_none() && self.text[start..self.at].ends_with('=') && parts.len() > 1;
        if let Some(assignment) = assignment.as_mut().filter(|assignment| assignment.value.is_empty())
            && self.eat("(")
        {
            assignment.elements = Some(self.nested(Self::elements)?);
        }
        Ok(RawWord { parts, span: start..self.at, assignment: assignment.map(Arc::new) })
    }

    /// Reads what follows `=~`, where brackets and bars belong to the word.
    pub fn regex_word(&mut self) -> Lexed<RawWord> {
        let start = self.at;
        let parts = self.balanced(Quoting::None, *b"()", b" \t\n;&)")?;
        Ok(RawWord { parts, span: start..self.at, assignment: None })
    }

    fn elements(&mut self) -> Lexed<Vec<RawWord>> {
        let opener = self.at - 1..self.at;
        let mut elements = Vec::new();
        loop {
            self.skip_blanks();
            if self.eat(")") {
                return Ok(elements);
            } else if !self.eat("\n") {
                let word = self.word_with_key(self.peek() == Some(b'['))?;
                match self.peek() {
                    _ if !word.span.is_empty() => elements.push(word),
                    None => return Err(self.unclosed(opener)),
                    Some(sign) => {
                        let cause = format!("`{}` cannot stand inside an array", char::from(sign));
                        return Err(Failure::syntax(self.at..self.at + 1, cause));
                    }
                }
            }
        }
    }

    fn assignment(&self, parts: &[Part]) -> Option<Assignment> {
        let Some(Part::Literal(first)) = parts.first() else { return None };
        let name = &self.text[first.start..first.start + name_length(&self.text[first.clone()])];
        let after_name = first.start + name.len();
        let (index, part, sign_at) = if self.text[after_name..first.end].starts_with('[') {
            let (part, bracket) = parts.iter().enumerate().find_map(|(number, part)| {
                let Part::Literal(span) = part else { return None };
                let text = &self.text[span.clone()];
                Some((number, span.start + text.find("]=").or_else(|| text.find("]+="))?))
            })?;
            (Some(between(&parts[..=part], after_name + 1, bracket)), part, bracket + 1)
        } else if name.is_empty() {
            return None;
        } else {
            (None, 0, after_name)
        };
        let sign = ["=", "+="].into_iter().find(|sign| self.text[sign_at..].starts_with(sign))?;
        let value = between(&parts[part..], sign_at + sign.len(), usize::MAX);
        Some(Assignment { name: name.into(), index, is_append: sign == "+=", value, elements: None })
    }

    /// Reads up to one of `stops` that stands outside all `brackets`.
    pub fn balanced(&mut self, quoting: Quoting, brackets: [u8; 2], stops: &[u8]) -> Lexed<Vec<Part>> {
        let mut open = 0_usize;
        self.parts(quoting, &mut |byte| {
            let stops_here = open == 0 && stops.contains(&byte);
            open = (open + usize::from(byte == brackets[0])).saturating_sub(usize::from(byte == brackets[1]));
            stops_here
        })
    }

    /// Reads up to the first unquoted byte that `stops` picks, or to the end.
    pub fn parts(&mut self, quoting: Quoting, stops: &mut dyn FnMut(u8) -> bool) -> Lexed<Vec<Part>> {
        let bytes = self.text.as_bytes();
        let is_document = matches!(quoting, Quoting::Document { .. });
        let mut parts = Vec::new();
        let mut literal = self.at;
        while self.at < self.end && !stops(bytes[self.at]) {
            let start = self.at;
            let part = match bytes[start] {
                b'\\' => match self.rest()[1..].chars().next() {
                    None | Some('\n') => {
                        self.at = self.end.min(start + 2);
                        None
                    }
                    Some(c)
                        if quoting == Quoting::None
                            || matches!(c, '$' | '`' | '\\')
                            || (c == '"' && !is_document) =>
                    {
                        self.at += 1 + c.len_utf8();
                        Some(Part::Quoted(start + 1..self.at))
                    }
                    Some(c) => {
                        if c == '\r' && !is_document {
                            self.carriage_return.get_or_insert(start + 1);
                        }
                        self.at += 1;
                        continue;
                    }
                },
                b'\'' if quoting == Quoting::None => {
                    let length =
                        self.rest()[1..].find('\'').ok_or_else(|| self.unclosed(start..start + 1))?;
                    self.at += length + 2;
                    Some(Part::Quoted(start + 1..self.at - 1))
                }
                b'"' if !is_document => Some(self.double_quoted()?),
                b'`' => Some(Part::Backquoted(start + 1..self.escaped_up_to(b'`')?)),
                b'$' => match self.dollar(quoting)? {
                    None => continue,
                    part => part,
                },
                b'\t'
                    if quoting == (Quoting::Document { strips_tabs: true }) && bytes[start - 1] == b'\n' =>
                {
                    while self.eat("\t") {}
                    None
                }
                _ => {
                    self.at += 1;
                    continue;
                }
            };
            if literal < start {
                parts.push(Part::Literal(literal..start));
            }
            parts.extend(part);
            literal = self.at;
        }
        if literal < self.at {
            parts.push(Part::Literal(literal..self.at));
        }
        Ok(parts)
    }

    pub fn double_quoted(&mut self) -> Lexed<Part> {
        let start = self.at;
        self.at += 1;
        let parts = self.parts(Quoting::Double, &mut |byte| byte == b'"')?;
        if self.eat("\"") {
            Ok(Part::DoubleQuoted(parts.into()))
        } else {
            Err(self.unclosed(start..start + 1))
        }
    }

    /// Passes the quote that stands here and its `closer`, skipping escapes, and gives the closer's offset.
    pub fn escaped_up_to(&mut self, closer: u8) -> Lexed<usize> {
        let start = self.at;
        let mut at = start + 1;
        while at < self.end {
            match self.text.as_bytes()[at] {
                b'\\' => at += 2,
                byte if byte == closer => {
                    self.at = at + 1;
                    return Ok(at);
                }
                _ => at += 1,
            }
        }
        Err(self.unclosed(start..start + 1))
    }
}

/// The parts with their literal text cut to `start..end`.
fn between(parts: &[Part], start: usize, end: usize) -> Vec<Part> {
    let cut = |part: &Part| match part {
        Part::Literal(span) => {
            Some(span.start.max(start)..span.end.min(end)).filter(|span| !span.is_empty()).map(Part::Literal)
        }
        other => Some(other.clone()),
    };
    parts.iter().filter_map(cut).collect()
}

/// What the escape after a backslash stands for in `$'...'`, `printf` and `echo -e`, and its length in bytes.
pub fn unescape(rest: &str) -> Option<(char, usize)> {
    let number = |skip: usize, radix: u32, most: usize| {
        let length = rest[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let code = u32::from_str_radix(&rest[skip..skip + length], radix).ok()?;
        Some((char::from_u32(code)?, skip + length))
    };
    let simple = match rest.chars().next()? {
        'n' => '\n',
        't' => '\t',
        'r' => '\r',
        'a' => '\x07',
        'b' => '\x08',
        'e' | 'E' => '\x1b',
        'f' => '\x0c',
        'v' => '\x0b',
        same @ ('\\' | '\'' | '"') => same,
        'x' => return number(1, 16, 2),
        'u' => return number(1, 16, 4),
        'U' => return number(1, 16, 8),
        _ => return number(0, 8, 3),
    };
    Some((simple, 1))
}
