//! A parsed file: the config, and beside it where each part was written.

use foldhash::HashMap;

use crate::path::KeyPath;
use crate::value::{Map, Text, Value};

/// A range of bytes in a file's decoded text.
pub type Span = std::ops::Range<usize>;

/// Why a text could not be read.
#[derive(Clone, Debug)]
pub struct SyntaxError {
    /// The byte where reading stopped.
    pub offset: usize,
    /// The key that was being read.
    pub path: KeyPath,
    /// What is wrong.
    pub cause: String,
    /// The text is well formed, but holds something that no config can, or passes a limit.
    pub unsupported: bool,
}

/// A parsed file.
#[derive(Clone, Debug)]
pub struct Document {
    /// The content. Of two equal keys, the later value stands.
    pub config: Map,
    /// Where its parts were written.
    pub root: Node,
    /// Keys that a section holds more than once.
    pub duplicates: Vec<Duplicate>,
    /// The text holds nothing but space and comments.
    pub blank: bool,
}

/// A repeated key.
#[derive(Clone, Debug)]
pub struct Duplicate {
    /// The key.
    pub path: KeyPath,
    /// The occurrence that is overridden.
    pub earlier: Member,
    /// The key of the occurrence that overrides it.
    pub later: Span,
}

/// A value with its place.
#[derive(Clone, Debug)]
pub struct Node {
    /// The text of the value.
    pub span: Span,
    /// The value.
    pub value: Value,
    /// Its parts.
    pub children: Children,
}

/// The parts of a [`Node`], in the order of its value's items or entries.
#[derive(Clone, Debug)]
pub enum Children {
    /// A scalar, or a YAML alias, whose parts are written elsewhere.
    None,
    /// The items of a list.
    Items(Vec<Node>),
    /// The entries of a map.
    Members(Vec<Member>),
}

/// An entry of a map with its place.
#[derive(Clone, Debug)]
pub struct Member {
    /// The key.
    pub key: Text,
    /// The text of the key, quotes included.
    pub key_span: Span,
    /// The value.
    pub node: Node,
    /// The entry comes from a YAML merge key, and both spans are that key's.
    pub inherited: bool,
}

impl Node {
    pub(super) fn leaf(span: Span, value: Value) -> Self {
        Self { span, value, children: Children::None }
    }

    pub(super) fn list(span: Span, items: Vec<Node>) -> Self {
        let value = Value::List(items.iter().map(|item| item.value.clone()).collect());
        Self { span, value, children: Children::Items(items) }
    }

    /// Builds a map, noting in `duplicates` each key that is written twice.
    pub(super) fn map(
        span: Span,
        written: Vec<Member>,
        path: &KeyPath,
        duplicates: &mut Vec<Duplicate>,
    ) -> Self {
        let mut members: Vec<Member> = Vec::with_capacity(written.len());
        let mut places: HashMap<Text, usize> = HashMap::default();
        for member in written {
            let at = *places.entry(member.key.clone()).or_insert(members.len());
            if at == members.len() {
                members.push(member);
                continue;
            }
            let later = member.key_span.clone();
            let earlier = std::mem::replace(&mut members[at], member);
            if !earlier.inherited {
                duplicates.push(Duplicate { path: path.child(earlier.key.clone()), earlier, later });
            }
        }
        let entries = members.iter().map(|member| (member.key.clone(), member.node.value.clone())).collect();
        Self { span, value: Map::from_distinct(entries).into(), children: Children::Members(members) }
    }

    /// The entry under a key, if this is a map that is written out here.
    pub fn member(&self, key: &str) -> Option<&Member> {
        let Children::Members(members) = &self.children else { return None };
        members.get(self.value.as_map()?.position(key)?)
    }
}

impl Document {
    pub(super) fn new(root: Node, duplicates: Vec<Duplicate>) -> Result<Self, SyntaxError> {
        let Value::Map(config) = root.value.clone() else {
            let cause = format!("a config is a map of keys to values, but this file holds {}", root.value);
            return Err(SyntaxError {
                offset: root.span.start,
                path: KeyPath::root(),
                cause,
                unsupported: false,
            });
        };
        Ok(Self { config, root, duplicates, blank: false })
    }

    pub(super) fn blank() -> Self {
        let root = Node::map(0..0, Vec::new(), &KeyPath::root(), &mut Vec::new());
        Self { config: Map::default(), root, duplicates: Vec::new(), blank: true }
    }

    /// The text to point at for a path: its key or its value, or the key of the nearest section that exists.
    pub fn span_of(&self, path: &KeyPath, of_value: bool) -> Span {
        let (mut node, mut key) = (&self.root, self.root.span.start..self.root.span.start);
        for step in path.steps() {
            let next = match &node.children {
                Children::Items(items) => {
                    step.parse().ok().and_then(|at: usize| items.get(at)).map(|item| (item, &item.span))
                }
                _ => node.member(step).map(|member| (&member.node, &member.key_span)),
            };
            let Some((inner, span)) = next else { return key };
            (node, key) = (inner, span.clone());
        }
        if of_value && node.value.as_map().is_none() && !node.span.is_empty() {
            node.span.clone()
        } else {
            key
        }
    }
}
