//! A flag of a script's command that takes each point's value.

use std::ops::Range;

use super::spot::{Script, Spot};
use crate::error::{Error, Result};
use crate::finding::TextEdit;
use crate::libraries::argparse::{Flag, Takes};
use crate::shell::Word;
use crate::value::Value;
use crate::write::json_line;

#[derive(Clone, Debug)]
pub(super) struct FlagSlot {
    pub name: String,
    spot: Spot,
    /// Such as `--lr`, or `--lr=` if the value is part of the word.
    spelling: String,
    /// What the flag stands for if it takes no value.
    switch: Option<Value>,
    /// How it is turned off, if leaving it out does not do that.
    negation: Option<String>,
    /// The value that a map is merged into.
    below: Value,
    /// The command has the flag in another place too, where it stays.
    is_also_elsewhere: bool,
}

fn known_start(word: &Word) -> &str {
    word.text.as_ref().map_or_else(|unknown| unknown.prefix.as_str(), String::as_str)
}

/// The name that a word sets, as `--name`, `--name=value` or OmegaConf's `name=value`.
pub(super) fn name_in(word: &Word, before: Option<&Word>) -> Option<String> {
    let (text, before) = (known_start(word), before.map_or("", known_start));
    let name = match (text.strip_prefix("--"), text.split_once('=')) {
        (Some(_), Some((flag, _))) => &flag[2..],
        (Some(name), None) => word.known().and(Some(name))?,
        // After a flag, such a word is its value.
        (None, Some((name, _))) if !before.starts_with("--") || before.contains('=') => name,
        (None, _) => return None,
    };
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    (!name.is_empty() && name.chars().all(is_name)).then(|| name.replace('-', "_"))
}

/// The words among some of a command's that set a name.
pub(super) fn uses_of(name: &str, words: &[Word], among: Range<usize>) -> Vec<usize> {
    let sets_it = |at: &usize| {
        let own = name_in(&words[*at], at.checked_sub(1).map(|before| &words[before]));
        own.is_some_and(|own| own == name || own.strip_prefix("no_") == Some(name))
    };
    among.filter(sets_it).collect()
}

/// The word that holds the value of the flag at an index.
pub(super) fn value_at(words: &[Word], flag: usize) -> Option<usize> {
    let is_attached = known_start(&words[flag]).contains('=');
    Some(flag + usize::from(!is_attached)).filter(|at| *at < words.len())
}

impl FlagSlot {
    /// The flag's last use among some words, or else a new one after them. `declared` is what the parser has.
    pub fn find(script: &Script, name: &str, among: Range<usize>, declared: Option<&Flag>) -> Option<Self> {
        let words = &script.command().words;
        let uses = uses_of(name, words, among.clone());
        let switch = declared.filter(|flag| flag.takes == Takes::Nothing).map(|flag| flag.constant.clone());
        let usual = declared.and_then(|flag| flag.spellings.iter().find(|each| each.starts_with("--")));
        let usual = usual.map_or_else(|| format!("--{name}"), ToString::to_string);
        let negation = declared.and_then(|flag| flag.negations.first()).map(ToString::to_string);
        let new = |spot, spelling, switch, below, is_also_elsewhere| Self {
            name: name.to_owned(),
            spot,
            spelling,
            switch,
            negation: negation.clone(),
            below,
            is_also_elsewhere,
        };
        let in_place = |at: usize| {
            let (word, text) = (&words[at], known_start(&words[at]));
            let attached = text.find('=').map(|equals| text.split_at(equals + 1));
            let values =
                if attached.is_some() { &[] } else { values_after(&words[at + 1..among.end], declared)? };
            // Another command may get the same variable, and must not change.
            if word.is_shared(0..text.len().min(2)) {
                return None;
            }
            let spelling = attached.map_or(text, |(start, _)| start);
            let is_negation = name_in(word, None).is_some_and(|own| own != name);
            let is_bare = declared.is_none() && attached.is_none() && values.is_empty();
            let value = attached.map(|(_, value)| value).or(values.first().and_then(Word::known));
            Some(new(
                script.spot_of(at..at + 1 + values.len())?,
                if is_negation { usual.clone() } else { spelling.to_owned() },
                switch.clone().or(is_bare.then_some(true.into())),
                value.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default(),
                uses.len() > 1,
            ))
        };
        uses.last().copied().and_then(in_place).or_else(|| {
            let spot = script.spot_after(among.end.checked_sub(1)?)?;
            let is_override = uses.last().is_some_and(|at| !known_start(&words[*at]).starts_with('-'));
            let spelling = if is_override { format!("{name}=") } else { usual.clone() };
            Some(new(spot, spelling, switch.clone(), Value::Null, !uses.is_empty()))
        })
    }

    /// Whether it is this very flag of the command, since flags that are added share their place.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name && self.spot == other.spot
    }

    /// The edit that gives the flag a value. A null leaves it out.
    pub fn edit(&self, value: &Value) -> Result<TextEdit> {
        let flag = self.spelling.trim_end_matches('=');
        let value = self.below.merge(value);
        let words = match (&value, &self.switch) {
            (_, Some(constant)) if *constant == value => vec![flag.to_owned()],
            (Value::Bool(_), Some(_)) => Vec::from_iter(self.negation.clone()),
            (Value::Null, _) => Vec::new(),
            (Value::List(items), _) if flag.starts_with('-') => {
                [flag.to_owned()].into_iter().chain(items.iter().map(as_word)).collect()
            }
            // Apart from its flag, a word that starts with a dash would be read as another flag.
            _ if flag != self.spelling || as_word(&value).starts_with('-') && as_word(&value) != "-1" => {
                vec![format!("{flag}={}", as_word(&value))]
            }
            _ => vec![flag.to_owned(), as_word(&value)],
        };
        if words.is_empty() && self.is_also_elsewhere {
            return Err(Error::config(
                "",
                format!("{flag} cannot be left out, since it is written where no edit reaches it"),
            ));
        }
        self.spot.edit(&words)
    }
}

/// The words that a flag takes of those after it. `None` if only a run could tell.
fn values_after<'w>(words: &'w [Word], declared: Option<&Flag>) -> Option<&'w [Word]> {
    let is_value = |word: &&Word| !known_start(word).starts_with("--");
    let most = match declared.map(|flag| flag.takes) {
        Some(Takes::Nothing) => 0,
        Some(Takes::One) => return words.get(..1).filter(|value| is_value(&&value[0])),
        Some(Takes::Optional) => 1,
        Some(Takes::Some | Takes::Any) | None => words.len(),
    };
    let values = &words[..words.iter().take(most).take_while(is_value).count()];
    // A word that is not known may hold further flags, unless the flag would else have no value.
    let may_hold_flags = values.iter().skip(usize::from(declared.is_none())).any(Word::may_split);
    (!may_hold_flags).then_some(values)
}

fn as_word(value: &Value) -> String {
    // A program's `int` refuses "1000.0", and its `float` takes "1000".
    match (value.as_whole(), value) {
        (Some(whole), _) => whole.to_string(),
        (_, Value::Text(text)) => text.to_string(),
        (_, Value::Float(_)) => value.to_string(),
        _ => json_line(value),
    }
}
