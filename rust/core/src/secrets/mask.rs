//! Keeps secrets out of all that is printed or returned.

use std::borrow::Cow;
use std::fmt;

use super::find::{by_look, in_text, in_trace};
use super::names::{SHORTEST, is_secret};
use super::shapes::may_hold_shape;
use crate::shell::Trace;
use crate::value::{Map, Value};

/// The secrets that some files hold. An empty mask still hides those that are known by their look.
#[derive(Clone, Default)]
pub struct Mask {
    /// Sorted, so that those which a text may start with are found by bisection.
    secrets: Vec<String>,
}

impl Mask {
    /// Hides what these files' texts hold, what reaches a script's commands, and the secrets among the variables.
    pub fn new<'a>(
        texts: impl IntoIterator<Item = &'a str>,
        trace: Option<&Trace>,
        variables: &[(String, String)],
    ) -> Self {
        let mut secrets = Vec::new();
        for text in texts {
            secrets.extend(in_text(text).into_iter().map(|secret| text[secret.span].to_owned()));
        }
        secrets.extend(trace.into_iter().flat_map(in_trace).filter_map(|(_, word)| word.text.ok()));
        let given = variables.iter().filter(|(name, value)| is_secret(name, value));
        secrets.extend(given.map(|(_, value)| value.clone()));
        secrets.sort();
        secrets.dedup();
        Self { secrets }
    }

    /// This mask, with the secrets of one more file.
    pub fn with_text(&self, text: &str) -> Self {
        let mut secrets = [Self::new([text], None, &[]).secrets, self.secrets.clone()].concat();
        secrets.sort();
        secrets.dedup();
        Self { secrets }
    }

    /// The text with a star for each byte of a secret, so that offsets into it still hold.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.secrets.is_empty() && !may_hold_shape(text.as_bytes()) {
            return Cow::Borrowed(text);
        }
        let mut spans: Vec<_> = by_look(text).collect();
        let mut at = 0;
        while !self.secrets.is_empty() && at + SHORTEST <= text.len() {
            let length = self.secret_at(&text.as_bytes()[at..]);
            spans.extend(length.map(|length| at..at + length));
            at += length.unwrap_or(1);
        }
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        let mut bytes = text.as_bytes().to_vec();
        spans.into_iter().for_each(|span| bytes[span].fill(b'*'));
        Cow::Owned(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The length of the secret that the text starts with. A message may have cut it short, with dots.
    fn secret_at(&self, text: &[u8]) -> Option<usize> {
        /// So many secrets on each side of the text's place in the order are compared with it.
        const NEIGHBOURS: usize = 3;
        let place = self.secrets.partition_point(|secret| secret.as_bytes() <= text);
        let near = self.secrets[place.saturating_sub(NEIGHBOURS)..].iter().take(2 * NEIGHBOURS);
        near.filter_map(|secret| {
            let shared = secret.bytes().zip(text).take_while(|(a, b)| a == *b).count();
            (shared == secret.len() || shared >= SHORTEST && text[shared..].starts_with(b"..."))
                .then_some(shared)
        })
        .max()
    }

    /// The map with every text in it masked.
    pub fn map(&self, map: &Map) -> Map {
        Map::from_distinct(map.iter().map(|(name, value)| (name.clone(), self.value(name, value))).collect())
    }

    fn value(&self, name: &str, value: &Value) -> Value {
        match value {
            Value::Text(text) if is_secret(name, text) => "*".repeat(text.len()).into(),
            Value::Text(text) => self.text(text).into_owned().into(),
            Value::List(items) => items.iter().map(|item| self.value(name, item)).collect::<Vec<_>>().into(),
            Value::Map(map) => self.map(map).into(),
            other => other.clone(),
        }
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mask of {} secrets", self.secrets.len())
    }
}
