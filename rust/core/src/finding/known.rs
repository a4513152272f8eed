//! Values that may not be known.

use std::fmt;

use super::Origin;
use crate::value::Text;

/// Why a value is not known, as a clause such as `$NPROC is not set`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason(Text);

/// What is known of a value. An unknown one never causes an error.
#[derive(Clone, Debug)]
pub enum Known<T> {
    Is(T, Origin),
    Unknown(Reason),
    /// It is written, but its library refuses it. The rule that says so is the only one to speak of it.
    Bad,
}

impl<T> Known<T> {
    pub fn unknown(reason: impl Into<Reason>) -> Self {
        Self::Unknown(reason.into())
    }

    pub fn value(&self) -> Option<&T> {
        if let Self::Is(value, _) = self { Some(value) } else { None }
    }

    pub fn origin(&self) -> Option<&Origin> {
        if let Self::Is(_, origin) = self { Some(origin) } else { None }
    }

    pub fn reason(&self) -> Option<&Reason> {
        if let Self::Unknown(reason) = self { Some(reason) } else { None }
    }

    /// Converts the value and keeps its origin. One that does not convert is bad.
    pub fn convert<U>(self, convert: impl FnOnce(T) -> Option<U>) -> Known<U> {
        match self {
            Self::Is(value, origin) => convert(value).map_or(Known::Bad, |value| Known::Is(value, origin)),
            Self::Unknown(reason) => Known::Unknown(reason),
            Self::Bad => Known::Bad,
        }
    }
}

impl Reason {
    /// Words that need no copy.
    pub const fn fixed(words: &'static str) -> Self {
        Self(Text::new_static(words))
    }
}

impl<T: Into<Text>> From<T> for Reason {
    fn from(words: T) -> Self {
        Self(words.into())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Something that a report could not look at, so that its `ok` says nothing of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unchecked {
    /// A noun phrase, such as `the number of processes`.
    pub what: String,
    pub reason: Reason,
    /// The flag that would let trainconf check it, such as `--world-size`.
    pub flag: Option<&'static str>,
}

impl Unchecked {
    pub fn new(what: impl Into<String>, reason: impl Into<Reason>) -> Self {
        Self { what: what.into(), reason: reason.into(), flag: None }
    }

    pub fn unless_given(self, flag: &'static str) -> Self {
        Self { flag: Some(flag), ..self }
    }
}

impl fmt::Display for Unchecked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, since {}", self.what, self.reason)?;
        self.flag.map_or(Ok(()), |flag| write!(f, "; give {flag}"))
    }
}
