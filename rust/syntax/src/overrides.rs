//! Overrides in Hydra's spelling: `a.b=1` sets or creates, and `~a.b` deletes.

use crate::error::{Error, Result};
use crate::limits;
use crate::path::KeyPath;
use crate::read::yaml_scalar;
use crate::text::brief;
use crate::value::{Map, Value};

/// Hydra would call these. Taken as text, they would silently replace the value that was meant.
const FUNCTIONS: [&str; 13] = [
    "int",
    "float",
    "str",
    "bool",
    "json_str",
    "extend_list",
    "choice",
    "range",
    "interval",
    "glob",
    "sort",
    "shuffle",
    "tag",
];

impl Map {
    /// Applies one override. A map value merges into the section that is there; anything else replaces.
    pub fn with_override(&self, text: &str) -> Result<Map> {
        let deletes = text.trim_start().strip_prefix('~');
        let (path, value) = split(deletes.unwrap_or(text))?;
        let value = value.map(|value| single(&path, value)).transpose()?;
        let old = self.find(path.steps());
        match (deletes, value) {
            (Some(_), Some(expected)) if old.is_some_and(|old| *old != expected) => {
                Err(Error::config(path, format!("not deleted, because its value is not {expected}")))
            }
            (Some(_), _) => self.remove(&path),
            (None, Some(value)) => self.set(&path, old.unwrap_or(&Value::Null).merge(&value)),
            (None, None) => Err(Error::config(path, "an override is `key=value`, or `~key` to delete")),
        }
    }
}

/// Splits `key=value` into the key, without a leading `+` or `++`, and the text of the value.
pub fn split(text: &str) -> Result<(KeyPath, Option<&str>)> {
    let (key, value) = text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value)));
    let key = key.trim();
    if text.len() > limits::OVERRIDE_BYTES {
        let limit = limits::OVERRIDE_BYTES >> 20;
        return Err(Error::config(
            key,
            format!("the override is longer than {limit} MiB, which is the limit"),
        ));
    }
    let key = key.strip_prefix("++").or(key.strip_prefix('+')).unwrap_or(key);
    let is_name = |step: &str| {
        !step.is_empty() && !step.contains(|c: char| c.is_whitespace() || "~+[]{},'\"".contains(c))
    };
    if !key.split('.').all(is_name) {
        let cause = format!("the override `{}` needs a dotted key such as `a.b` before `=`", brief(text));
        return Err(Error::config("", cause));
    }
    Ok((KeyPath::dotted(key), value))
}

/// The comma-separated values in the text after `=`. `path` is named in errors.
pub fn values(path: &KeyPath, text: &str) -> Result<Vec<Value>> {
    if text.trim().is_empty() {
        return Ok(vec!["".into()]);
    }
    let mut parser = Parser { rest: text, depth: 0 };
    parser
        .sequence(None, Parser::value)
        .map_err(|cause| Error::config(path, format!("{cause}, in `{}`", brief(text))))
}

fn single(path: &KeyPath, text: &str) -> Result<Value> {
    let [value] = values(path, text)?.try_into().map_err(|_| {
        Error::config(
            path,
            "commas give a sweep several values; write a list as [a,b], or put the text in quotes",
        )
    })?;
    Ok(value)
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

type Parsed<T> = Result<T, String>;

impl Parser<'_> {
    fn eat(&mut self, mark: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    /// Items up to the closing bracket, or up to the end without one.
    fn sequence<T>(&mut self, closer: Option<char>, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.depth += 1;
        if self.depth > limits::DEPTH {
            return Err(limits::too_deep());
        }
        let closed =
            |parser: &mut Self| closer.map_or(parser.rest.trim().is_empty(), |mark| parser.eat(mark));
        let mut items = Vec::new();
        while !closed(self) {
            if !items.is_empty() && !self.eat(',') {
                return Err(closer
                    .map_or("unexpected text after the value; put it all in quotes".into(), |mark| {
                        format!("expected `,` or `{mark}`")
                    }));
            }
            items.push(item(self)?);
        }
        self.depth -= 1;
        Ok(items)
    }

    fn value(&mut self) -> Parsed<Value> {
        if self.eat('[') {
            return Ok(self.sequence(Some(']'), Self::value)?.into());
        }
        if self.eat('{') {
            return Ok(self.sequence(Some('}'), Self::entry)?.into_iter().collect::<Map>().into());
        }
        if let Some(text) = self.quoted()? {
            return Ok(text.into());
        }
        let is_called =
            |name: &&str| self.rest.strip_prefix(name).is_some_and(|rest| rest.trim_start().starts_with('('));
        if let Some(name) = FUNCTIONS.into_iter().find(is_called) {
            return Err(format!(
                "Hydra's {name}() is not supported here; write the value, or put the text in quotes"
            ));
        }
        let word = self.word(",[]{}")?;
        if word.ends_with('$') && self.rest.starts_with('{') {
            return Err(
                "an interpolation is not supported; write the value, or put the text in quotes".into()
            );
        }
        Ok(match word.to_ascii_lowercase().as_str() {
            "null" => Value::Null,
            "true" => true.into(),
            "false" => false.into(),
            "inf" | "+inf" => f64::INFINITY.into(),
            "-inf" => f64::NEG_INFINITY.into(),
            "nan" | "+nan" | "-nan" => return Err("a config cannot hold NaN".into()),
            // As in Hydra, digits after a leading zero are text, such as the run name `007`.
            _ if yaml_scalar::is_zero_padded(&word) => word.into(),
            _ => yaml_scalar::decimal(&word)?.unwrap_or_else(|| word.into()),
        })
    }

    fn entry(&mut self) -> Parsed<(String, Value)> {
        let key = self.quoted()?.map_or_else(|| self.word(":,[]{}"), Ok)?;
        if !self.eat(':') {
            return Err(format!("expected `:` after the key `{}`", brief(&key)));
        }
        Ok((key, self.value()?))
    }

    /// Backslashes are literal, except in a run that ends at a quote: there each pair is one backslash,
    /// and an odd one escapes the quote.
    fn quoted(&mut self) -> Parsed<Option<String>> {
        let Some(quote) = ['"', '\''].into_iter().find(|quote| self.eat(*quote)) else { return Ok(None) };
        let mut out = String::new();
        loop {
            let (part, rest) = self.rest.split_once(quote).ok_or("a quote is never closed")?;
            let backslashes = part.len() - part.trim_end_matches('\\').len();
            out.push_str(&part[..part.len() - backslashes.div_ceil(2)]);
            self.rest = rest;
            if backslashes % 2 == 0 {
                return Ok(Some(out));
            }
            out.push(quote);
        }
    }

    /// Unquoted text up to one of the marks, which a backslash escapes.
    fn word(&mut self, marks: &str) -> Parsed<String> {
        let mut out = String::new();
        let mut chars = self.rest.trim_start().chars();
        // Space at the end is dropped, unless it is escaped.
        let mut kept = 0;
        while let Some(c) = chars.next().filter(|c| !marks.contains(*c)) {
            let escaped = chars.clone().next().filter(|next| c == '\\' && "\\()[]{}:=, \t".contains(*next));
            out.push(escaped.and_then(|_| chars.next()).unwrap_or(c));
            if !c.is_whitespace() {
                kept = out.len();
            }
            self.rest = chars.as_str();
        }
        out.truncate(kept);
        if out.is_empty() { Err("a value is missing".into()) } else { Ok(out) }
    }
}
