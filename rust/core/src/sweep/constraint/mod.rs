//! Conditions on a point, such as `micro_batch * world_size <= 256`.

mod parse;

use self::parse::{Expression, parse};
use super::axis::{Axis, Place};
use super::grid::SweepOptions;
use super::launch::Template;
use super::point::{Point, batch_of};
use crate::error::{Error, Result};
use crate::launch::{FileKind, Launch};
use crate::libraries::deepspeed::{Settings, effective, keys};
use crate::path::KeyPath;
use crate::schema::{KeyId, Release, ValueType};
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
    /// A swept key of a recipe or a launcher.
    Swept(String),
    Param(KeyPath),
    Trainer(KeyPath),
}

/// A point, as names read it. Keys of the schema come from the launch's settings, which record the read.
pub(super) struct PointValues<'a> {
    launch: &'a Launch,
    point: &'a Point,
}

impl<'a> PointValues<'a> {
    pub fn new(point: &'a Point, launch: &'a Launch) -> Self {
        Self { launch, point }
    }

    /// An argument that the sweep leaves as its base has it.
    fn stated(&self, path: &KeyPath) -> Option<Value> {
        let ((name, inside), launch) = (path.steps().split_first()?, self.launch);
        let of_trainer =
            launch.trainer.as_ref().and_then(|trainer| trainer.value(name)).filter(|value| !value.is_null());
        let of_program = || launch.invocation.as_ref()?.program_flags.get(name)?.value.value();
        let value = of_trainer.or_else(of_program).or_else(|| launch.recipe.as_ref()?.value(name))?;
        inside.iter().try_fold(value, |value, step| value.child(step)).cloned()
    }
}

/// All that decides which names a sweep's points have.
pub(super) struct Names<'a> {
    pub base: &'a Map,
    pub axes: &'a [Axis],
    pub options: &'a SweepOptions,
    pub release: Release,
    pub template: Option<&'a Template>,
}

impl Name {
    /// Looks a name up. One that no point can have is refused.
    pub fn new(text: &str, names: &Names) -> Result<Self, String> {
        let Names { base, axes, options, release, template } = *names;
        let schema = release.schema;
        let is_swept =
            |place: &Place| axes.iter().flat_map(|axis| &axis.places).any(|own| own.overlaps(place));
        let argument = |path: &KeyPath| {
            let given = options.check.launch.training_arguments.as_ref();
            let is_stated =
                template.zip(path.steps().first()).is_some_and(|(base, name)| base.arguments.contains(name));
            (is_stated
                || is_swept(&Place::Trainer(path.clone()))
                || given.is_some_and(|given| given.find(path.steps()).is_some()))
            .then(|| Self::Trainer(path.clone()))
        };
        let is_this = |(name, id): &(&str, KeyId)| *name == text || schema.key(*id).path == text;
        if let Some(number) = BATCH_NUMBERS.iter().position(is_this) {
            return Ok(Self::Batch(number));
        }
        let found = Place::named(text).ok().map(|place| place.under(base)).and_then(|place| match &place {
            Place::WorldSize => Some(Self::WorldSize),
            Place::Param(path) => (is_swept(&place) || options.params.find(path.steps()).is_some())
                .then(|| Self::Param(path.clone()))
                // A W&B file's names are `params` until the host shows that they are the Trainer's.
                .or_else(|| argument(path)),
            Place::Trainer(path) => argument(path),
            Place::Config(path) => {
                if let Some(template) = template.filter(|template| !template.is_deepspeeds(&place)) {
                    if axes.iter().flat_map(Axis::keys).any(|key| key == text) {
                        return Some(Self::Swept(text.to_owned()));
                    } else if template.kind != FileKind::Script && base.find(path.steps()).is_some() {
                        return Some(Self::UnknownKey(path.clone()));
                    }
                }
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
        let settings = facts.launch.deepspeed_settings();
        let inside = |map: &Map, path: &KeyPath| match path.steps() {
            [] => map.clone().into(),
            steps => map.find(steps).cloned().into(),
        };
        match (self, settings) {
            (Self::WorldSize, _) => {
                settings.and_then(Settings::world_size).or(facts.launch.world_size()).into()
            }
            (Self::Batch(number), Some(settings)) => effective::batch(settings)[*number].clone(),
            (Self::Batch(number), None) => batch_of(facts.launch)
                .map(|batch| [batch.global_batch, batch.micro_batch, batch.accumulation][*number])
                .into(),
            (Self::Key(id, inside), _) => {
                settings.and_then(|settings| key_value(settings, *id, inside)).into()
            }
            (Self::UnknownKey(path), _) => inside(&facts.point.config, path),
            (Self::Swept(key), _) => facts.point.values.get(key).cloned().into(),
            (Self::Param(path), _) => inside(&facts.point.params, path),
            (Self::Trainer(path), _) => match inside(&facts.point.training_arguments, path) {
                Value::Null if facts.point.files.is_some() => facts.stated(path).into(),
                value => value,
            },
        }
    }

    /// The hyperparameter that it reads, of which the settings know nothing.
    pub fn hyperparameter(&self) -> Option<Place> {
        match self {
            Self::Param(path) => Some(Place::Param(path.clone())),
            Self::Trainer(path) => Some(Place::Trainer(path.clone())),
            _ => None,
        }
    }
}

fn key_value(settings: &Settings, id: KeyId, inside: &KeyPath) -> Option<Value> {
    let value = settings.get(id).or_else(|| settings.written(id))?;
    if value.is_null() && inside.steps().is_empty() {
        let is_open = !settings.has(id) || id == keys::OVERLAP_COMM;
        return effective::default(settings, settings.schema.key(id)).filter(|_| is_open);
    }
    inside.steps().iter().try_fold(value, |value, step| value.child(step)).cloned()
}

#[derive(Debug)]
pub(super) struct Constraint {
    pub text: String,
    /// The hyperparameters that it names.
    pub reads: Vec<Place>,
    expression: Expression<Name>,
}

impl Constraint {
    pub fn new(text: &str, names: &Names) -> Result<Self> {
        let mut reads = Vec::new();
        let expression = parse(text, &mut |name| {
            Name::new(name, names).inspect(|name| reads.extend(name.hyperparameter()))
        });
        let expression = expression.map_err(|cause| refusal(text, &cause))?;
        Ok(Self { text: text.to_owned(), reads, expression })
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
    let advice =
        if left.is_auto() || right.is_auto() { " (give the Trainer's arguments that fill it)" } else { "" };
    both.ok_or_else(|| format!("`{operator}` needs two numbers, not {left} and {right}{advice}"))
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
