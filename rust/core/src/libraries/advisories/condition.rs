//! The settings under which a defect shows. They are written as words, which the docs and messages repeat.

use smallvec::SmallVec;

use super::facts::{Fact, Reading, Run};
use crate::value::Text;

/// Tests of which one must hold, such as `stage is 1 or 2, or accumulation is above 1`.
#[derive(Debug)]
pub struct Clause {
    pub text: String,
    tests: SmallVec<[(Fact, Test); 1]>,
}

#[derive(Debug)]
enum Test {
    OneOf(Words),
    NoneOf(Words),
    Above(f64),
    Below(f64),
    /// Whether the config has the key at all.
    Written(bool),
}

/// Every check reads the first test of each defect, so the usual ones lie in place and not behind pointers.
type Words = SmallVec<[Word; 1]>;

#[derive(Debug)]
struct Word {
    text: Text,
    number: Option<f64>,
}

impl Clause {
    /// The data is compiled in and a test loads it, so the panics here cannot fire for a user.
    pub(super) fn parse(text: String) -> Self {
        let test = |text: &str| {
            let (name, test) = text.split_once(" is ").expect("a test reads NAME is VALUE");
            (Fact::named(name), Test::parse(test))
        };
        Self { tests: text.split(", or ").map(test).collect(), text }
    }

    /// None if that depends on something which is not known yet.
    pub(super) fn holds(&self, run: &Run) -> Option<bool> {
        let mut verdict = Some(false);
        for (fact, test) in &self.tests {
            match test.holds(fact, run) {
                Some(true) => return Some(true),
                Some(false) => {}
                None => verdict = None,
            }
        }
        verdict
    }

    /// Whether it asks for something that only a whole launch knows.
    pub(super) fn needs_surroundings(&self) -> bool {
        self.tests.iter().any(|(fact, _)| matches!(fact, Fact::Machines | Fact::Torch | Fact::Argument(_)))
    }

    /// The dotted keys of DeepSpeed that it names.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.tests
            .iter()
            .filter_map(|(fact, _)| if let Fact::Key(path, _) = fact { Some(&**path) } else { None })
    }
}

impl Test {
    fn parse(text: &str) -> Self {
        let number = |text: &str| text.parse().expect("a limit is a number");
        let words = |text: &str| {
            text.split(" or ").map(|word| Word { text: word.into(), number: word.parse().ok() }).collect()
        };
        match text.split_once(' ') {
            Some(("above", limit)) => Self::Above(number(limit)),
            Some(("below", limit)) => Self::Below(number(limit)),
            Some(("not", "written")) => Self::Written(false),
            Some(("not", others)) => Self::NoneOf(words(others)),
            None if text == "written" => Self::Written(true),
            _ => Self::OneOf(words(text)),
        }
    }

    fn holds(&self, fact: &Fact, run: &Run) -> Option<bool> {
        if let Self::Written(wanted) = self {
            return Some(fact.is_written(run) == *wanted);
        }
        match (fact.read(run), self) {
            (Reading::Unknown, _) => None,
            (Reading::Word(word), _) => Some(self.takes(word)),
            (Reading::OneOf(dtypes), _) => {
                let first = self.takes(dtypes[0].name());
                dtypes.iter().all(|dtype| self.takes(dtype.name()) == first).then_some(first)
            }
            (Reading::Number(number), Self::Above(limit)) => Some(number > *limit),
            (Reading::Number(number), Self::Below(limit)) => Some(number < *limit),
            (Reading::Number(number), Self::OneOf(words) | Self::NoneOf(words)) => {
                Some(words.iter().any(|word| word.number == Some(number)) == matches!(self, Self::OneOf(_)))
            }
            (Reading::Number(_) | Reading::Nothing, _) => Some(false),
        }
    }

    fn takes(&self, text: &str) -> bool {
        match self {
            Self::OneOf(words) => words.iter().any(|word| word.text == text),
            Self::NoneOf(words) => words.iter().all(|word| word.text != text),
            _ => false,
        }
    }
}
