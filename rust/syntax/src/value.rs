//! The immutable tree that holds a config. Cloning any part of it is cheap.

use std::fmt;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
pub use smol_str::SmolStr as Text;

use crate::text::brief;

/// One value of a config. Equality ignores key order and how a number is spelt, as fingerprints do.
#[derive(Clone, Debug, Default)]
// A whole word for the tag keeps every payload aligned, which makes moving a value much cheaper.
#[repr(u64)]
pub enum Value {
    /// `null` or `None`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number written as an integer.
    Int(i64),
    /// A number written with a fraction or an exponent. Readers never produce NaN.
    Float(f64),
    /// Text.
    Text(Text),
    /// A list.
    List(Arc<[Value]>),
    /// A section.
    Map(Map),
}

/// The integer that a float equals exactly, if 64 bits hold it.
pub fn whole(number: f64) -> Option<i64> {
    let truncated = number as i64;
    // The cast saturates, and i64::MAX rounds up to 2^63 as a float.
    (truncated as f64 == number && truncated != i64::MAX).then_some(truncated)
}

impl Value {
    /// The boolean, if this is one.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    /// The whole number that this is, however it is spelt.
    pub fn as_whole(&self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(*number),
            Self::Float(number) => whole(*number),
            _ => None,
        }
    }

    /// The number that this is.
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    /// The text, if this is text.
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The items, if this is a list.
    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    /// The section, if this is one.
    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether this is the placeholder `"auto"`.
    pub fn is_auto(&self) -> bool {
        self.as_text() == Some("auto")
    }

    /// What Python's `bool()` gives for it.
    pub fn is_truthy(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Map(map) => !map.is_empty(),
        }
    }

    /// The entry of a section, or the item of a list whose index is spelt by `step`.
    pub fn child(&self, step: &str) -> Option<&Value> {
        match self {
            Self::Map(map) => map.get(step),
            Self::List(items) => items.get(step.parse::<usize>().ok()?),
            _ => None,
        }
    }

    /// Levels of maps and lists, 0 for a scalar.
    pub fn depth(&self) -> usize {
        match self {
            Self::List(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Self::Map(map) => 1 + map.iter().map(|(_, value)| value.depth()).max().unwrap_or(0),
            _ => 0,
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::Int(a), Self::Float(b)) | (Self::Float(b), Self::Int(a)) => whole(*b) == Some(*a),
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            _ => false,
        }
    }
}

/// A short form for messages: long text is cut, and large containers are only named.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Text(text) => write!(f, "\"{}\"", brief(text)),
            Self::List(items) if items.len() <= 6 && self.depth() == 1 => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::List(_) => f.write_str("a list"),
            Self::Map(_) => f.write_str("a section"),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )*};
}
value_from!(bool => Bool, i32 => Int, u32 => Int, i64 => Int, f64 => Float, Map => Map, Vec<Value> => List);
value_from!(&str => Text, String => Text, Text => Text);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::Null, Into::into)
    }
}

/// A key with its value.
pub type Pair = (Text, Value);

/// Up to this many entries a scan beats a hash table.
const SCANNED: usize = 32;

/// A section: values under distinct keys, in the order first given.
#[derive(Clone, Default)]
pub struct Map(Arc<Entries>);

#[derive(Default)]
struct Entries {
    list: Vec<Pair>,
    index: OnceLock<HashMap<Text, usize>>,
}

impl Map {
    /// A section from entries whose keys the caller knows to differ.
    pub fn from_distinct(list: Vec<Pair>) -> Self {
        Self(Arc::new(Entries { list, index: OnceLock::new() }))
    }

    /// The entries, in order.
    pub fn entries(&self) -> &[Pair] {
        &self.0.list
    }

    /// Iterates over the entries, in order.
    pub fn iter(&self) -> std::slice::Iter<'_, Pair> {
        self.0.list.iter()
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.0.list.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.list.is_empty()
    }

    /// Where the key stands among the entries.
    pub fn position(&self, key: &str) -> Option<usize> {
        if self.len() <= SCANNED {
            // Lengths and last letters tell most keys apart without a call to memcmp.
            let is_key = |name: &str| {
                name.len() == key.len() && name.bytes().last() == key.bytes().last() && name == key
            };
            return self.iter().position(|(name, _)| is_key(name));
        }
        let build = || self.iter().enumerate().map(|(at, (name, _))| (name.clone(), at)).collect();
        self.0.index.get_or_init(build).get(key).copied()
    }

    /// The value under a key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.position(key).map(|at| &self.0.list[at].1)
    }

    /// The value at the end of a path of keys. The path must not be empty.
    pub fn find<S: AsRef<str>>(&self, steps: impl IntoIterator<Item = S>) -> Option<&Value> {
        let mut steps = steps.into_iter();
        let first = self.get(steps.next()?.as_ref())?;
        steps.try_fold(first, |value, step| value.child(step.as_ref()))
    }

    /// The value under a dotted key.
    pub fn at(&self, dotted: &str) -> Option<&Value> {
        self.find(dotted.split('.'))
    }
}

/// As in a Python dict, a repeated key keeps its first place and its last value.
impl<K: Into<Text>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter();
        let mut list: Vec<Pair> = Vec::with_capacity(pairs.size_hint().0);
        let mut places: HashMap<Text, usize> = HashMap::default();
        for (key, value) in pairs {
            let key = key.into();
            if list.len() == SCANNED && places.is_empty() {
                places.extend(list.iter().map(|(name, _)| name.clone()).zip(0..));
            }
            let place = match list.len() < SCANNED {
                true => list.iter().position(|(name, _)| *name == key).unwrap_or(list.len()),
                false => *places.entry(key.clone()).or_insert(list.len()),
            };
            match place {
                at if at < list.len() => list[at].1 = value.into(),
                _ => list.push((key, value.into())),
            }
        }
        Self::from_distinct(list)
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = &'a Pair;
    type IntoIter = std::slice::Iter<'a, Pair>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || self.len() == other.len() && self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(key, value)| (key, value))).finish()
    }
}

/// Builds a [`Map`] from `"key" => value` pairs.
#[macro_export]
macro_rules! map {
    ($($key:expr => $value:expr),* $(,)?) => {{
        let entries: Vec<$crate::value::Pair> = vec![$(($key.into(), $value.into())),*];
        entries.into_iter().collect::<$crate::Map>()
    }};
}
