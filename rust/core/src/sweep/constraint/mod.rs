//! Conditions on a point, such as `micro_batch * world_size <= 256`.

mod parse;

use self::parse::{Expression, parse};
use super::axis::{Axis, Place};
use super::grid::SweepOptions;
use crate::error::{Error, Result};
use crate::libraries::deepspeed::{Settings, effective, keys};
use crate::path::KeyPath;
use crate::schema::{KeyId, ValueType};
use crate::text::{brief, closest};
use crate::value::{Map, Value};

/// The short names of the batch numbers, and their keys, in the order of [`effective::batch`].
pub(super) const BATCH_NUMBERS: [(&str, KeyId); 3] = [
    ("global_batch", keys::GLOBAL_BATCH),
    ("micro_batch", keys::MICRO_BATCH),
    ("accumulation", keys::ACCUMULATION),
];

/// Something that a point has a value for.
#[derive(Debug)]
pub(super) enum Name {
    WorldSize,
    Batch(usize),
    /// A key of the schema, and a path inside its value.
    Key(KeyId, KeyPath),
    /// A key of the config that DeepSpeed does not read.
    UnknownKey(KeyPath),
    Param(KeyPath),
}

/// A point, as names read it. Keys of the schema come from the settings, which record the read.
pub(super) struct PointValues<'a> {
    pub settings: &'a Settings,
    pub config: &'a Map,
    pub params: &'a Map,
}

impl Name {
    /// Looks a name up. One that no point can have is refused.
    pub fn new(text: &str, base: &Map, axes: &[Axis], options: &SweepOptions) -> Result<Self, String> {
        let schema = options.release.schema;
        let is_swept =
            |place: &Place| axes.iter().flat_map(|axis| &axis.places).any(|own| own.overlaps(place));
        let is_this = |(name, id): &(&str, KeyId)| *name == text || schema.key(*id).path == text;
        if let Some(number) = BATCH_NUMBERS.iter().position(is_this) {
            return Ok(Self::Batch(number));
        }
        let found = Place::named(text).ok().and_then(|place| match &place {
            Place::WorldSize => Some(Self::WorldSize),
            Place::Param(path) => (is_swept(&place) || options.params.find(path.steps()).is_some())
                .then(|| Self::Param(path.clone())),
            Place::Config(path) => {
                let is_written = is_swept(&place) || base.find(path.steps()).is_some();
                let (mut key, mut inside) = (schema.key(keys::ROOT), path.steps());
                while let Some((id, _)) = inside.first().and_then(|step| key.child(step)) {
                    (key, inside) = (schema.key(id), &inside[1..]);
                }
                match inside {
                    [] => Some(Self::Key(key.id, KeyPath::root())),
                    _ if key.id == keys::ROOT || key.kind == ValueType::Section => {
                        is_written.then(|| Self::UnknownKey(path.clone()))
                    }
                    _ => is_written.then(|| Self::Key(key.id, inside.iter().cloned().collect())),
                }
            }
        });
        found.ok_or_else(|| {
            let swept = || axes.iter().flat_map(Axis::keys).map(|key| key.as_str());
            let own = ["world_size"].into_iter().chain(BATCH_NUMBERS.map(|(name, _)| name));
            let near = swept()
                .find(|key| key.rsplit('.').next() == Some(text))
                .or_else(|| closest(text, swept().chain(own).chain(schema.keys().map(|key| key.path))));
            let advice = near.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
            format!("{} is not a key of DeepSpeed, of the base or of an axis{advice}", brief(text))
        })
    }

    /// The value that the run works with: defaults are filled in and the batch is derived. Null if there is none.
    pub fn value(&self, facts: &PointValues) -> Value {
        let settings = facts.settings;
        let found = match self {
            Self::WorldSize => return settings.world_size().into(),
            Self::Batch(number) => return effective::batch(settings)[*number].clone(),
            Self::Key(id, inside) => {
                let value = settings.get(*id).or_else(|| settings.written(*id));
                if value.is_some_and(Value::is_null) && inside.steps().is_empty() {
                    let is_open = !settings.has(*id) || *id == keys::OVERLAP_COMM;
                    return is_open
                        .then(|| effective::default(settings, settings.schema.key(*id)))
                        .flatten()
                        .into();
                }
                value.and_then(|value| inside.steps().iter().try_fold(value, |value, step| value.child(step)))
            }
            Self::UnknownKey(path) => facts.config.find(path.steps()),
            Self::Param(path) if path.steps().is_empty() => return facts.params.clone().into(),
            Self::Param(path) => facts.params.find(path.steps()),
        };
        found.cloned().unwrap_or_default()
    }
}

#[derive(Debug)]
pub(super) struct Constraint {
    pub text: String,
    pub reads_params: bool,
    expression: Expression<Name>,
}

impl Constraint {
    pub fn new(text: &str, base: &Map, axes: &[Axis], options: &SweepOptions) -> Result<Self> {
        let mut reads_params = false;
        let expression = parse(text, &mut |name| {
            Name::new(name, base, axes, options)
                .inspect(|name| reads_params |= matches!(name, Name::Param(_)))
        });
        let expression = expression.map_err(|cause| refusal(text, &cause))?;
        Ok(Self { text: text.to_owned(), reads_params, expression })
    }
}

/// Refuses text that is no constraint, whatever its names mean.
pub(super) fn check_syntax(text: &str) -> Result<()> {
    parse(text, &mut |_| Ok(())).map(drop).map_err(|cause| refusal(text, &cause))
}

/// The first constraint that a point does not meet. Those after it are not evaluated.
pub(super) fn first_unmet<'a>(all: &'a [Constraint], facts: &PointValues) -> Result<Option<&'a Constraint>> {
    for constraint in all {
        if !evaluate(&constraint.expression, facts)
            .map_err(|cause| refusal(&constraint.text, &cause))?
            .is_truthy()
        {
            return Ok(Some(constraint));
        }
    }
    Ok(None)
}

fn refusal(text: &str, cause: &str) -> Error {
    Error::config("where", format!("in `{}`: {cause}", brief(text)))
}

fn evaluate(expression: &Expression<Name>, facts: &PointValues) -> Result<Value, String> {
    let value = |expression| evaluate(expression, facts);
    Ok(match expression {
        Expression::Literal(literal) => literal.clone(),
        Expression::Name(name) => name.value(facts),
        Expression::List(items) => items.iter().map(value).collect::<Result<Vec<_>, _>>()?.into(),
        Expression::Not(inner) => (!value(inner)?.is_truthy()).into(),
        Expression::Binary(operator, sides) => match (*operator, value(&sides[0])?) {
            ("and", left) if !left.is_truthy() => left,
            ("or", left) if left.is_truthy() => left,
            ("and" | "or", _) => value(&sides[1])?,
            (_, left) => arithmetic(operator, &left, &value(&sides[1])?)?,
        },
        Expression::Chain(first, links) => {
            let mut left = value(first)?;
            for (operator, right) in links {
                let right = value(right)?;
                if !compare(operator, &left, &right)? {
                    return Ok(false.into());
                }
                left = right;
            }
            true.into()
        }
    })
}

fn numbers(operator: &str, left: &Value, right: &Value) -> Result<(f64, f64), String> {
    let both = left.as_number().zip(right.as_number());
    both.ok_or_else(|| format!("`{operator}` needs two numbers, not {left} and {right}"))
}

fn arithmetic(operator: &str, left: &Value, right: &Value) -> Result<Value, String> {
    let (a, b) = numbers(operator, left, right)?;
    let result = match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        "//" => (a / b).floor(),
        // As in Python, a remainder has the sign of the divisor.
        _ if a % b != 0.0 && (a < 0.0) != (b < 0.0) => a % b + b,
        _ => a % b,
    };
    result
        .is_finite()
        .then_some(result.into())
        .ok_or_else(|| format!("{left} {operator} {right} has no value"))
}

fn compare(operator: &str, left: &Value, right: &Value) -> Result<bool, String> {
    // The content of a section is not kept up to date while a sweep runs.
    let holds_section = |value: &Value| value.as_map().is_some() || value.depth() > 1;
    if holds_section(left) && holds_section(right) {
        return Err("two sections cannot be compared; compare their keys".into());
    }
    Ok(match operator {
        "==" => left == right,
        "!=" => left != right,
        "in" | "not" => {
            let items = right.as_list().ok_or_else(|| format!("`in` needs a list, not {right}"))?;
            items.contains(left) == (operator == "in")
        }
        _ => {
            let (a, b) = numbers(operator, left, right)?;
            if a == b { operator.ends_with('=') } else { (a < b) == operator.starts_with('<') }
        }
    })
}
