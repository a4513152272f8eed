//! Python's `argparse`, which every launcher and most training programs read their command line with.

mod flag;

pub use flag::{Flag, FlagType, Takes};

use std::sync::Arc;

use crate::finding::{Holder, Known, Origin, Place, Reason, ScriptText};
use crate::path::KeyPath;
use crate::schema::{Context, Schema, Settings};
use crate::shell::Word;
use crate::value::{Text, Value};

#[derive(Clone, Debug)]
pub struct Parser {
    pub flags: Vec<Flag>,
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
    pub fn of_launcher(schema: &Schema, allows_abbreviation: bool) -> Self {
        Self {
            flags: schema.keys().filter_map(Flag::of_key).collect(),
            allows_abbreviation,
            stops_at_program: true,
        }
    }

    pub fn parse(&self, words: &[Word]) -> Parsed {
        let (mut parsed, mut rest) = (Parsed::default(), words);
        while let [word, after @ ..] = rest {
            rest = match (flag_name(word), &word.text) {
                (Some(name), _) => self.read_flag(word, name, after, &mut parsed),
                (None, Ok(text)) if text == "--" && self.stops_at_program => {
                    parsed.rest = after.to_vec();
                    break;
                }
                // An unknown word may hold more flags, unless it is evidently the program.
                (None, Err(unknown)) if !(self.stops_at_program && is_program(word, after)) => {
                    parsed.may_have_more.get_or_insert_with(|| unknown.reason.as_str().into());
                    after
                }
                _ if self.stops_at_program => {
                    parsed.rest = rest.to_vec();
                    break;
                }
                _ => {
                    let kind = ProblemKind::Stray(word.text_with(""));
                    parsed
                        .problems
                        .push(FlagProblem { origin: Origin::in_script(word.place.clone(), ""), kind });
                    after
                }
            };
        }
        parsed
    }

    /// Reads one flag with its values, and gives the words that are left.
    fn read_flag<'w>(&self, word: &Word, name: &str, after: &'w [Word], parsed: &mut Parsed) -> &'w [Word] {
        let attached = known_start(word)[name.len()..].starts_with('=').then(|| word.after(name.len() + 1));
        let found = self.lookup(name);
        let available = after.iter().take_while(|word| flag_name(word).is_none()).count();
        let wanted = match found.as_ref().map(|(flag, _)| flag.takes) {
            _ if attached.is_some() => 0,
            Ok(_) if matches!(found, Ok((_, true))) => 0,
            Ok(Takes::Nothing) => 0,
            Ok(Takes::One | Takes::Optional) => 1,
            Ok(Takes::Some | Takes::Any) => available,
            Err(_) if self.stops_at_program => {
                usize::from(after.first().is_some_and(|next| !is_program(next, &after[1..])))
            }
            Err(_) => available,
        };
        let (taken, rest) = after.split_at(wanted.min(available));
        let values: Vec<Word> = attached.into_iter().chain(taken.iter().cloned()).collect();
        let origin = origin_of(word, name, &values);
        if let Some(unknown) =
            values.iter().find_map(|value| value.text.as_ref().err().filter(|unknown| unknown.may_split))
        {
            parsed.may_have_more.get_or_insert_with(|| unknown.reason.as_str().into());
        }
        let mut problem = |kind| parsed.problems.push(FlagProblem { origin: origin.clone(), kind });
        match found {
            Ok((flag, is_negation)) => {
                let value = match flag.convert(&values, is_negation) {
                    Ok(Ok(value)) => Known::Is(value, origin.clone()),
                    Ok(Err(reason)) => Known::Unknown(reason),
                    Err(kind) => {
                        problem(kind);
                        Known::Bad
                    }
                };
                let origin = if is_negation { origin.derived() } else { origin };
                parsed.values.push(FlagValue { name: flag.name.clone(), value, origin });
            }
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

    /// The flag that a name stands for, and whether it is that flag's negation. Else the flags that it may start.
    fn lookup(&self, name: &str) -> Result<(&Flag, bool), Vec<Text>> {
        let spellings = || {
            self.flags.iter().flat_map(|flag| {
                let plain = flag.spellings.iter().map(move |spelling| (spelling, flag, false));
                plain.chain(flag.negations.iter().map(move |spelling| (spelling, flag, true)))
            })
        };
        if let Some((_, flag, is_negation)) = spellings().find(|(spelling, ..)| *spelling == name) {
            return Ok((flag, is_negation));
        }
        let may_be_short = self.allows_abbreviation && name.starts_with("--");
        let mut longer: Vec<_> =
            spellings().filter(|(spelling, ..)| may_be_short && spelling.starts_with(name)).collect();
        // Two spellings of one flag are no ambiguity in current Pythons.
        longer.dedup_by(|a, b| std::ptr::eq(a.1, b.1) && a.2 == b.2);
        match longer.as_slice() {
            [(_, flag, is_negation)] => Ok((flag, *is_negation)),
            _ => Err(longer.into_iter().map(|(spelling, ..)| spelling.clone()).collect()),
        }
    }
}

impl Parsed {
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
    word.text.as_ref().map_or_else(|unknown| &unknown.prefix, |text| text)
}

/// The name in a word that argparse takes for a flag: one that starts with a dash, and is no number or phrase.
fn flag_name(word: &Word) -> Option<&str> {
    let text = known_start(word);
    let name = match text.split_once('=') {
        Some((name, _)) => name,
        None => word.known()?,
    };
    let after_dash = name.strip_prefix('-').filter(|rest| !matches!(*rest, "" | "-"))?;
    let is_number = after_dash.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    (!is_number && !name.contains(' ')).then_some(name)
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
