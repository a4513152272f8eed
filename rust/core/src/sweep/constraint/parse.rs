//! The syntax of a constraint, which is a small part of Python's.

use crate::read::yaml_scalar;
use crate::text::brief;
use crate::value::Value;

/// It bounds the recursion of parsing and of evaluating.
const MOST_TOKENS: usize = 256;

/// The longer of two that start alike comes first.
const SYMBOLS: [&str; 17] =
    ["==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "//", "/", "%", "(", ")", "[", "]", ","];
const COMPARISONS: [&str; 8] = ["==", "!=", "<=", ">=", "<", ">", "in", "not"];
const KEYWORDS: [&str; 4] = ["and", "or", "not", "in"];

/// An expression whose names have been looked up as `N`.
#[derive(Debug)]
pub(super) enum Expression<N> {
    Literal(Value),
    Name(N),
    List(Vec<Self>),
    Not(Box<Self>),
    /// `and`, `or` or arithmetic.
    Binary(&'static str, Box<[Self; 2]>),
    /// Comparisons, which chain as in `1 <= x < 4`. `not` stands for `not in`.
    Chain(Box<Self>, Vec<(&'static str, Self)>),
}

type Parsed<T> = Result<T, String>;

pub(super) fn parse<N>(text: &str, name: &mut dyn FnMut(&str) -> Parsed<N>) -> Parsed<Expression<N>> {
    let mut parser = Parser { rest: text, tokens: 0, name };
    let expression = parser.binary(0)?;
    if parser.rest.trim().is_empty() {
        Ok(expression)
    } else {
        Err(parser.expected("an operator such as =="))
    }
}

struct Parser<'a, N> {
    rest: &'a str,
    tokens: usize,
    name: &'a mut dyn FnMut(&str) -> Parsed<N>,
}

impl<'a, N> Parser<'a, N> {
    fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{}`", brief(rest)),
        }
    }

    /// The next symbol, name or number.
    fn peek(&self) -> &'a str {
        let rest = self.rest.trim_start();
        let is_number = rest.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        let ends = |(at, c): &(usize, char)| {
            let is_exponent_sign = is_number && "+-".contains(*c) && rest[..*at].ends_with(['e', 'E']);
            !(c.is_alphanumeric() || "_.".contains(*c) || is_exponent_sign)
        };
        let word = || &rest[..rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at)];
        SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)).unwrap_or_else(word)
    }

    fn advance(&mut self, bytes: usize) -> Parsed<()> {
        self.rest = &self.rest.trim_start()[bytes..];
        self.tokens += 1;
        if self.tokens > MOST_TOKENS {
            return Err(format!("the constraint has more than {MOST_TOKENS} parts; split it"));
        }
        Ok(())
    }

    fn eat(&mut self, choices: &[&'static str]) -> Parsed<Option<&'static str>> {
        let next = self.peek();
        let found = choices.iter().copied().find(|choice| *choice == next);
        found.map(|token| self.advance(token.len()).map(|()| token)).transpose()
    }

    fn require(&mut self, token: &'static str) -> Parsed<()> {
        self.eat(&[token])?.map(drop).ok_or_else(|| self.expected(&format!("`{token}`")))
    }

    /// The operators of one level of precedence, from the loosest at 0.
    fn binary(&mut self, level: u8) -> Parsed<Expression<N>> {
        let operators: &[&str] = match level {
            0 => &["or"],
            1 => &["and"],
            2 => return self.comparison(),
            3 => &["+", "-"],
            4 => &["*", "//", "/", "%"],
            _ => return self.atom(),
        };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = self.eat(operators)? {
            left = Expression::Binary(operator, Box::new([left, self.binary(level + 1)?]));
        }
        Ok(left)
    }

    fn comparison(&mut self) -> Parsed<Expression<N>> {
        if self.eat(&["not"])?.is_some() {
            return Ok(Expression::Not(Box::new(self.comparison()?)));
        }
        let (first, mut links) = (self.binary(3)?, Vec::new());
        while let Some(operator) = self.eat(&COMPARISONS)? {
            if operator == "not" {
                self.require("in")?;
            }
            links.push((operator, self.binary(3)?));
        }
        Ok(if links.is_empty() { first } else { Expression::Chain(Box::new(first), links) })
    }

    fn atom(&mut self) -> Parsed<Expression<N>> {
        match self.eat(&["-", "(", "["])? {
            Some("-") => {
                return Ok(Expression::Binary("-", Box::new([Expression::Literal(0.into()), self.atom()?])));
            }
            Some(opener) => return self.bracketed(if opener == "(" { ")" } else { "]" }),
            None => {}
        }
        let rest = self.rest.trim_start();
        if let Some(quote) = rest.chars().next().filter(|c| "'\"".contains(*c)) {
            let (text, _) = rest[1..].split_once(quote).ok_or("a quote is never closed")?;
            self.advance(text.len() + 2)?;
            return Ok(Expression::Literal(text.into()));
        }
        let word = self.peek();
        let atom = match word {
            "true" | "True" => Expression::Literal(true.into()),
            "false" | "False" => Expression::Literal(false.into()),
            "null" | "None" => Expression::Literal(Value::Null),
            _ if word.starts_with(|c: char| c.is_alphabetic() || c == '_') && !KEYWORDS.contains(&word) => {
                Expression::Name((self.name)(word)?)
            }
            _ => Expression::Literal(yaml_scalar::decimal(word)?.ok_or_else(|| self.expected("a value"))?),
        };
        self.advance(word.len())?;
        Ok(atom)
    }

    /// A list, a tuple, or an expression in parentheses.
    fn bracketed(&mut self, closer: &'static str) -> Parsed<Expression<N>> {
        let mut items = Vec::new();
        while self.eat(&[closer])?.is_none() {
            let item = self.binary(0)?;
            let has_comma = self.eat(&[","])?.is_some();
            if !has_comma && items.is_empty() && closer == ")" {
                return self.require(closer).map(|()| item);
            }
            if !has_comma && self.peek() != closer {
                return Err(self.expected(&format!("`,` or `{closer}`")));
            }
            items.push(item);
        }
        Ok(Expression::List(items))
    }
}
