//! What a variable of a program can hold, and Python's operators on all of it but tensors.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::array::{Array, Dtype};
use super::layout::{Count, Sizes, place};
use crate::memory::model::Part;
use crate::memory::model::program::Operator;
use crate::value::Value;

#[derive(Clone, Default)]
pub enum Item {
    #[default]
    None,
    /// A boolean too.
    Number(Count),
    /// A text or a mapping from the config.
    Plain(Value),
    List(Rc<[Item]>),
    Range(Range),
    Ellipsis,
    Store(Rc<RefCell<Vec<(Item, Item)>>>),
    Dtype(Dtype),
    Tensor(Rc<Array>),
    Part(Arc<Part>),
}

#[derive(Clone, Copy)]
pub struct Range {
    start: f64,
    stop: f64,
    pub step: f64,
}

impl Range {
    /// Where it starts and stops in a sequence.
    pub fn within(self, length: f64) -> (f64, f64) {
        let bound = |index: f64| (if index < 0.0 { index + length } else { index }).min(length).max(0.0);
        let start = bound(self.start);
        (start, bound(self.stop).max(start))
    }
}

impl From<&Value> for Item {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::None,
            Value::Bool(flag) => (*flag).into(),
            Value::List(items) => Self::List(items.iter().map(Self::from).collect()),
            _ => value
                .as_number()
                .map_or_else(|| Self::Plain(value.clone()), |each| Self::Number(Count::of(each))),
        }
    }
}

impl From<bool> for Item {
    fn from(flag: bool) -> Self {
        Self::Number(Count::of(flag.into()))
    }
}

impl From<Array> for Item {
    fn from(array: Array) -> Self {
        Self::Tensor(Rc::new(array))
    }
}

impl PartialEq for Item {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) => true,
            (Self::Number(a), Self::Number(b)) => a == b,
            (Self::Plain(a), Self::Plain(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Dtype(a), Self::Dtype(b)) => a == b,
            _ => false,
        }
    }
}

impl Item {
    pub fn is_true(&self) -> bool {
        match self {
            Self::None => false,
            Self::Number(count) => count.each != 0.0,
            Self::Plain(value) => value.is_truthy(),
            Self::List(items) => !items.is_empty(),
            _ => true,
        }
    }

    pub fn count(&self) -> Option<Count> {
        if let Self::Number(count) = self { Some(*count) } else { None }
    }

    pub fn number(&self) -> Option<f64> {
        self.count().map(Count::typical)
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Plain(value) = self { value.as_text() } else { None }
    }

    pub fn tensor(&self) -> Option<&Array> {
        if let Self::Tensor(array) = self { Some(array) } else { None }
    }

    /// The items of a list. Anything else is a list of itself.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    pub fn sizes(&self) -> Option<Sizes> {
        self.items().iter().map(Self::count).collect()
    }

    /// The tensors in it.
    pub fn tensors(&self) -> impl Iterator<Item = &Array> {
        self.items().iter().filter_map(Self::tensor)
    }
}

/// `None` where Python would raise.
pub fn apply(operator: Operator, operands: &[Item]) -> Option<Item> {
    use Item::{List, Number};
    Some(match (operator, operands) {
        (Operator::Not, [item]) => (!item.is_true()).into(),
        (Operator::IsNull, [item]) => matches!(item, Item::None).into(),
        (Operator::IsList, [item]) => matches!(item, List(_)).into(),
        (Operator::IsTensor, [item]) => item.tensor().is_some().into(),
        (Operator::Equals, [a, b]) => (a == b).into(),
        (Operator::In, [item, list]) => list.items().contains(item).into(),
        (Operator::Same, [item]) => item.clone(),
        (Operator::Len, [List(items)]) => Number(Count::of(items.len() as f64)),
        (Operator::Add, [List(a), List(b)]) => List(a.iter().chain(&**b).cloned().collect()),
        (Operator::Ellipsis, []) => Item::Ellipsis,
        (Operator::Range, [start, stop, step]) => {
            let step = step.number().unwrap_or(1.0).max(1.0);
            let (start, stop) = (start.number().unwrap_or(0.0), stop.number().unwrap_or(f64::INFINITY));
            Item::Range(Range { start, stop, step })
        }
        (Operator::Item, [List(items), Number(index)]) => items[place(index.each, items.len())?].clone(),
        (Operator::Item, [List(items), Item::Range(range)]) => {
            let (start, stop) = range.within(items.len() as f64);
            List(items[start as usize..stop as usize].into())
        }
        (Operator::WithItem, [List(items), Number(index), new]) => {
            let at = place(index.each, items.len())?;
            List(items[..at].iter().chain(new.items()).chain(&items[at + 1..]).cloned().collect())
        }
        (Operator::Item, [Item::Plain(map), key]) => map.as_map()?.get(key.text()?)?.into(),
        (Operator::Store, []) => Item::Store(Rc::default()),
        (Operator::Item, [Item::Store(store), key]) => {
            store.borrow().iter().find(|(own, _)| own == key)?.1.clone()
        }
        (Operator::Put, [Item::Store(store), key, item]) => {
            let mut store = store.borrow_mut();
            store.retain(|(own, _)| own != key);
            store.push((key.clone(), item.clone()));
            Item::None
        }
        (_, &[Number(a), Number(b)]) => arithmetic(operator, a, b)?,
        _ => return None,
    })
}

fn arithmetic(operator: Operator, a: Count, b: Count) -> Option<Item> {
    let sum = |each| Count { each, is_per_sample: a.is_per_sample || b.is_per_sample };
    Some(Item::Number(match operator {
        Operator::Less => return Some((a.typical() < b.typical()).into()),
        Operator::AtMost => return Some((a.typical() <= b.typical()).into()),
        Operator::Add => sum(a.each + b.each),
        Operator::Subtract => sum(a.each - b.each),
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        Operator::FloorDivide => Count { each: (a / b).each.floor(), ..a / b },
        Operator::Remainder => Count::of(a.typical().rem_euclid(b.typical())),
        Operator::Min | Operator::Max => {
            if (a.typical() < b.typical()) == (operator == Operator::Min) {
                a
            } else {
                b
            }
        }
        _ => return None,
    }))
}
