//! Python's `argparse`, which every launcher and most training programs read their command line with.

mod declared;
mod flag;

pub use declared::Declared;
pub use flag::{Flag, FlagType, Takes};

use std::borrow::Cow;
use std::sync::Arc;

use crate::finding::{Holder, Known, Origin, Place, Reason, ScriptText};
use crate::path::KeyPath;
use crate::schema::{Context, Schema, Settings};
use crate::shell::Word;
use crate::value::{Text, Value};

#[derive(Clone, Debug)]
pub struct Parser {
    pub flags: Vec<Cow<'static, Flag>>,
    /// A flag may be cut short, as long as only one starts that way.
    pub allows_abbreviation: bool,
    /// The first word that is no flag is the program to start, and what follows is that program's.
    pub stops_at_program: bool,
}

/// What a parser makes of some words.
#[derive(Clone, Debug, Default)]
pub struct Parsed {
    /// In the order written, so that a later one wins.
    pub values: Vec<FlagValue>,
    pub problems: Vec<FlagProblem>,
    /// The program and its arguments, for a parser that stops there.
    pub rest: Vec<Word>,
    /// Why there may be more flags than these: a word whose text is not known.
    pub may_have_more: Option<Reason>,
}

#[derive(Clone, Debug)]
pub struct FlagValue {
    /// Where argparse stores it.
    pub name: Text,
    pub value: Known<Value>,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub struct FlagProblem {
    pub origin: Origin,
    pub kind: ProblemKind,
}

#[derive(Clone, Debug)]
pub enum ProblemKind {
    /// The parser has no such flag. The words that follow it are taken for its value.
    Unknown {
        value: Known<Value>,
    },
    /// It is the start of each of these flags.
    Ambiguous(Vec<Text>),
    MissingValue,
    /// A flag that takes no value is given one after `=`.
    UnwantedValue,
    /// The value is not what these words say.
    BadValue {
        text: String,
        expected: String,
    },
    /// A word that belongs to no flag.
    Stray(String),
}

impl Parser {
    /// The parser of a launcher, whose flags are the keys of its schema.
    pub fn of_launcher(schema: &'static Schema, allows_abbreviation: bool) -> Self {
        Self {
            flags: schema.keys().filter_map(Flag::of_key).map(Cow::Borrowed).collect(),
            allows_abbreviation,
            stops_at_program: true,
        }
    }

    pub fn parse(&self, words: &[Word]) -> Parsed {
        let (mut parsed, mut rest) = (Parsed::default(), words);
        let mut loose_words = Vec::new();
        while let [word, after @ ..] = rest {
            rest = match (self.flag_name(word), &word.text) {
                (Some(name), _) => self.read_flag(word, name, after, &mut parsed),
                (None, Ok(text)) if text == "--" && self.stops_at_program => {
                    parsed.rest = after.to_vec();
                    break;
                }
                (None, Ok(text)) if text == "--" => {
                    loose_words.extend(after.iter().filter(|word| word.known().is_some()));
                    break;
                }
                // An unknown word may hold more flags, unless it is evidently the program.
                (None, Err(unknown)) if !(self.stops_at_program && is_program(word, after)) => {
                    parsed.may_have_more.get_or_insert_with(|| unknown.reason.as_str().into());
                    // What follows may be the values of such a flag.
                    if self.stops_at_program { after } else { &after[self.count_values(after)..] }
                }
                _ if self.stops_at_program => {
                    parsed.rest = rest.to_vec();
                    break;
                }
                _ => {
                    loose_words.push(word);
                    after
                }
            };
        }
        self.read_positionals(&loose_words, &mut parsed);
        parsed
    }

    /// Hands the words that belong to no flag to the positional arguments. Those left over are stray.
    fn read_positionals(&self, mut words: &[&Word], parsed: &mut Parsed) {
        let positionals: Vec<&Flag> =
            self.flags.iter().map(Cow::as_ref).filter(|flag| flag.is_positional()).collect();
        let least =
            |flag: &&Flag| flag.count.unwrap_or(usize::from(matches!(flag.takes, Takes::One | Takes::Some)));
        for (index, flag) in positionals.iter().enumerate() {
            let spare = words.len().saturating_sub(positionals[index..].iter().map(least).sum());
            let extra = match flag.takes {
                Takes::Optional => spare.min(1),
                Takes::Some | Takes::Any if flag.count.is_none() => spare,
                _ => 0,
            };
            let (taken, rest) = words.split_at((least(flag) + extra).min(words.len()));
            words = rest;
            let Some(first) = taken.first() else { continue };
            let origin = Origin::in_script(first.place.clone(), &flag.name);
            parsed.store(flag, &taken.iter().copied().cloned().collect::<Vec<_>>(), false, origin);
        }
        parsed.problems.extend(words.iter().map(|word| FlagProblem {
            origin: Origin::in_script(word.place.clone(), ""),
            kind: ProblemKind::Stray(word.text_with("")),
        }));
    }

    /// The name in a word that argparse takes for a flag: one that starts with a dash, and is no number or phrase.
    fn flag_name<'w>(&self, word: &'w Word) -> Option<&'w str> {
        let text = known_start(word);
        let name = match text.split_once('=') {
            Some((name, _)) => name,
            None => word.known()?,
        };
        let after_dash = name.strip_prefix('-').filter(|rest| !matches!(*rest, "" | "-"))?;
        let is_number = after_dash.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
        if !(is_number || text.contains(' ') || !after_dash.starts_with('-')) {
            return Some(name);
        }
        // A flag of one letter may have its value, or more such flags, joined to it.
        let letter = name.get(..2).filter(|letter| self.exactly(letter).is_some());
        match self.lookup(name) {
            Ok(_) if self.exactly(name).is_some() || letter.is_none() => Some(name),
            Err(candidates) if !candidates.is_empty() && letter.is_none() => Some(name),
            _ => letter.or(Some(name).filter(|_| !is_number && !text.contains(' '))),
        }
    }

    fn count_values(&self, words: &[Word]) -> usize {
        words.iter().take_while(|word| self.flag_name(word).is_none() && word.known() != Some("--")).count()
    }

    /// Reads one flag with its values, and gives the words that are left.
    fn read_flag<'w>(&self, word: &Word, name: &str, after: &'w [Word], parsed: &mut Parsed) -> &'w [Word] {
        let joined = &known_start(word)[name.len()..];
        let mut attached =
            (!joined.is_empty()).then(|| word.after(name.len() + usize::from(joined.starts_with('='))));
        let found = self.lookup(name);
        if found.as_ref().is_ok_and(|(flag, _)| flag.takes == Takes::Nothing)
            && !joined.is_empty()
            && !joined.starts_with('=')
        {
            // The joined letters are more flags, which are not followed here.
            parsed.may_have_more.get_or_insert_with(|| format!("{name} has more flags joined to it").into());
            attached = None;
        }
        let available = self.count_values(after);
        let wanted = match found.as_ref().map(|(flag, _)| flag.takes) {
            _ if attached.is_some() => 0,
            Ok(_) if matches!(found, Ok((_, true))) => 0,
            Ok(Takes::Nothing) => 0,
            Ok(Takes::One | Takes::Optional) => 1,
            Ok(Takes::Some | Takes::Any) => {
                found.as_ref().ok().and_then(|(flag, _)| flag.count).unwrap_or(available)
            }
            Err(_) if self.stops_at_program => {
                usize::from(after.first().is_some_and(|next| !is_program(next, &after[1..])))
            }
            Err(_) if self.flags.iter().any(|flag| flag.is_positional()) => 0,
            Err(_) => available,
        };
        let (taken, rest) = after.split_at(wanted.min(available));
        let values: Vec<Word> = attached.into_iter().chain(taken.iter().cloned()).collect();
        let origin = origin_of(word, name, &values);
        // Where a program's flag must have one value, an unknown word is that value and no more.
        let needs_value =
            !self.stops_at_program && found.as_ref().is_ok_and(|(flag, _)| flag.takes == Takes::One);
        let may_hold_flags =
            values.iter().find_map(|value| value.text.as_ref().err().filter(|unknown| unknown.may_split));
        if let Some(unknown) = may_hold_flags
            .filter(|unknown| !needs_value && (self.stops_at_program || unknown.prefix.is_empty()))
        {
            parsed.may_have_more.get_or_insert_with(|| unknown.reason.as_str().into());
        }
        let mut problem = |kind| parsed.problems.push(FlagProblem { origin: origin.clone(), kind });
        match found {
            Ok((flag, is_negation)) => parsed.store(flag, &values, is_negation, origin),
            Err(candidates) if candidates.is_empty() => {
                let value = match flag::untyped(&values) {
                    Ok(value) => Known::Is(value, origin.clone()),
                    Err(reason) => Known::Unknown(reason),
                };
                problem(ProblemKind::Unknown { value });
            }
            Err(candidates) => problem(ProblemKind::Ambiguous(candidates)),
        }
        rest
    }

    /// The flag that a name stands for, in full or cut short.
    pub fn flag_named(&self, name: &str) -> Option<&Flag> {
        self.lookup(name).ok().map(|(flag, _)| flag)
    }

    /// Each spelling with its flag, and whether it is that flag's negation.
    pub fn spellings(&self) -> impl Iterator<Item = (&Text, &Flag, bool)> {
        self.flags.iter().map(Cow::as_ref).flat_map(|flag| {
            let plain = flag.spellings.iter().map(move |spelling| (spelling, flag, false));
            plain.chain(flag.negations.iter().map(move |spelling| (spelling, flag, true)))
        })
    }

    fn exactly(&self, name: &str) -> Option<(&Flag, bool)> {
        self.spellings()
            .find(|(spelling, ..)| *spelling == name)
            .map(|(_, flag, is_negation)| (flag, is_negation))
    }

    /// The flag that a name stands for, and whether it is that flag's negation. Else the flags that it may start.
    fn lookup(&self, name: &str) -> Result<(&Flag, bool), Vec<Text>> {
        if let Some(found) = self.exactly(name) {
            return Ok(found);
        }
        let mut longer: Vec<_> = self
            .spellings()
            .filter(|(spelling, ..)| self.allows_abbreviation && spelling.starts_with(name))
            .collect();
        // Two spellings of one flag are no ambiguity in current Pythons.
        longer.dedup_by(|a, b| std::ptr::eq(a.1, b.1) && a.2 == b.2);
        match longer.as_slice() {
            [(_, flag, is_negation)] => Ok((flag, *is_negation)),
            _ => Err(longer.into_iter().map(|(spelling, ..)| spelling.clone()).collect()),
        }
    }
}

impl FlagProblem {
    /// An unknown flag as it would be stored if the program had it.
    pub fn as_value(&self) -> Option<FlagValue> {
        let ProblemKind::Unknown { value } = &self.kind else { return None };
        let name = self.origin.path.name().trim_start_matches('-').replace('-', "_").into();
        Some(FlagValue { name, value: value.clone(), origin: self.origin.clone() })
    }
}

impl Parsed {
    fn store(&mut self, flag: &Flag, words: &[Word], is_negation: bool, origin: Origin) {
        let value = match flag.convert(words, is_negation) {
            Ok(Ok(value)) => Known::Is(value, origin.clone()),
            Ok(Err(reason)) => Known::Unknown(reason),
            Err(kind) => {
                self.problems.push(FlagProblem { origin: origin.clone(), kind });
                Known::Bad
            }
        };
        let origin = if is_negation { origin.derived() } else { origin };
        self.values.push(FlagValue { name: flag.name.clone(), value, origin });
    }

    /// The last value of a flag.
    pub fn get(&self, name: &str) -> Option<&FlagValue> {
        self.values.iter().rev().find(|value| value.name == name)
    }

    /// Sets each value whose name is a key of the settings' schema.
    pub fn bind_into<C: Context>(&self, settings: &mut Settings<C>) {
        for FlagValue { name, value, origin } in &self.values {
            if let Some(key) = settings.schema.find(name) {
                settings.set_known(key.id, value.clone(), origin.clone());
            }
        }
    }
}

fn known_start(word: &Word) -> &str {
    match &word.text {
        Ok(text) => text,
        Err(unknown) => &unknown.prefix,
    }
}

/// Whether a word stands where a launcher expects its program: it names a Python file, or nothing after it does.
fn is_program(word: &Word, after: &[Word]) -> bool {
    let names_python_file = |word: &Word| word.text_with("").ends_with(".py");
    names_python_file(word) || word.known().is_none() && !after.iter().any(names_python_file)
}

fn origin_of(word: &Word, name: &str, values: &[Word]) -> Origin {
    let written = |word: &Word, length: usize| match word.written_at(0..length) {
        Some(place) if length > 0 => (place, !word.is_shared(0..length)),
        _ => (word.place.clone(), false),
    };
    let (name_place, name_is_editable) = written(word, name.len());
    let value = values.first().map(|value| written(value, value.known().map_or(0, str::len)));
    // Only a flag that is typed out in the command can be cut from it.
    let last = values.last().map_or(&word.place, |value| &value.place);
    let is_typed_out = word.place.text().starts_with(name) && Arc::ptr_eq(&word.place.source, &last.source);
    let span = word.place.span.start..last.span.end;
    let text = ScriptText {
        name: name_place,
        name_is_editable,
        value_is_editable: values.len() == 1 && value.as_ref().is_some_and(|(_, is_editable)| *is_editable),
        value: value.map(|(place, _)| place),
        whole: (is_typed_out && !span.is_empty())
            .then(|| Place { source: Arc::clone(&word.place.source), span }),
    };
    Origin::new(Holder::Script(Arc::new(text)), KeyPath::root().child(name))
}
