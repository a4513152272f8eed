//! W&B's sweep files, for the methods `grid` and `random`.

use std::f64::consts::TAU;

use serde::Deserialize;

use super::draw::{Scale, Stream, between, bounds, draw_count, nearest_multiple, rounded};
use super::file::{Choices, FileContent};
use super::range::Steps;
use super::source_file::SourceFile;
use super::{Axis, Base};
use crate::error::{Error, Result};
use crate::libraries::deepspeed::{DEEPSPEED, keys};
use crate::path::KeyPath;
use crate::schema::ValueType;
use crate::text::closest;
use crate::typed::OneOrMany;
use crate::value::{Map, Text, Value};

/// A shorter name that is close to a key of DeepSpeed's is more likely another word than a misspelling.
const SHORTEST_MISSPELLING: usize = 12;

/// The other keys of the file, such as `program` and `metric`, are for W&B alone.
#[derive(Deserialize)]
struct Top {
    method: String,
    parameters: Map,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Spec {
    value: Option<Value>,
    values: Option<Vec<Value>>,
    probabilities: Option<OneOrMany<f64>>,
    distribution: Option<String>,
    // These three stay values, since it matters whether they are written as integers.
    min: Option<Value>,
    max: Option<Value>,
    q: Option<Value>,
    mu: Option<f64>,
    sigma: Option<f64>,
    // The shape of a beta distribution, which is refused by its name.
    #[serde(rename = "a")]
    _a: Option<f64>,
    #[serde(rename = "b")]
    _b: Option<f64>,
    parameters: Option<Map>,
}

struct Parameter<'a> {
    /// The key of its axis.
    key: Text,
    /// Its dotted name in the file.
    name: Text,
    spec: Spec,
    file: &'a SourceFile,
    /// Where it is written in the file.
    place: KeyPath,
}

pub(super) fn read(file: &SourceFile, choices: Choices) -> Result<FileContent> {
    let (Top { method, parameters: written }, method_key) = (file.get("")?, "method".into());
    if !matches!(method.as_str(), "grid" | "random") {
        let cause = format!("the method {} is not supported, only grid and random", Value::from(method));
        return Err(
            file.error(&method_key, cause + "; for a search that learns from results, use trainconf.optuna")
        );
    }
    let mut parameters = Vec::new();
    let base = choices.base.as_ref().map(Base::content).transpose()?;
    flatten(file, &"parameters".into(), &written, "", base.as_ref(), &mut parameters)?;
    let seed = choices.seed.unwrap_or(0);
    if method == "grid" {
        let axes = parameters.iter().map(|each| each.axis(each.listed()?)).collect::<Result<Vec<_>>>()?;
        let points = axes.iter().map(Axis::size).fold(1, usize::saturating_mul);
        let axes = match run_cap(file)?.filter(|cap| *cap < points && choices.count.is_none()) {
            Some(cap) => vec![file.locate(&KeyPath::root(), first_points(&parameters, &axes, cap))?],
            None => axes,
        };
        let sample = choices.count.map(|count| (count, seed));
        return Ok(FileContent { base: choices.base, axes, sample, ..FileContent::default() });
    }
    let count = match choices.count {
        Some(count) => draw_count("count", count)?,
        None => {
            let missing =
                || file.error(&method_key, "a random search needs a count; add run_cap, or ask for a sample");
            run_cap(file)?.ok_or_else(missing)?
        }
    };
    // Every point draws every parameter afresh, so the search is one axis of all keys.
    let column =
        |each: &Parameter| each.axis(each.drawn(Stream::new(seed, each.key.clone().into()), count as u64)?);
    let columns = parameters.iter().map(column).collect::<Result<Vec<_>>>()?;
    let cells =
        (0..count).flat_map(|row| columns.iter().map(move |column| column.row(row)[0].clone())).collect();
    let (keys, names) = parameters.into_iter().map(|each| (each.key, each.name)).unzip();
    let axis = file.locate(&KeyPath::root(), Axis::from_cells(keys, cells))?.with_bare_names(names);
    Ok(FileContent { base: choices.base, axes: vec![axis], ..FileContent::default() })
}

/// The most runs that the file allows, whatever its method.
fn run_cap(file: &SourceFile) -> Result<Option<usize>> {
    let cap = file.get::<Option<i64>>("run_cap")?;
    cap.map(|cap| file.locate(&"run_cap".into(), draw_count("run_cap", cap))).transpose()
}

/// The points that W&B reaches first, as one axis. It sorts the parameters by name, and the last varies fastest.
fn first_points(parameters: &[Parameter], axes: &[Axis], count: usize) -> Result<Axis> {
    let mut order: Vec<usize> = (0..axes.len()).collect();
    order.sort_by_key(|at| parameters[*at].place.steps());
    let mut cells = Vec::new();
    for point in 0..count {
        let (mut rest, mut row) = (point, vec![Value::Null; axes.len()]);
        for at in order.iter().rev().copied() {
            row[at] = axes[at].row(rest % axes[at].size())[0].clone();
            rest /= axes[at].size();
        }
        cells.extend(row);
    }
    let (keys, names) = parameters.iter().map(|each| (each.key.clone(), each.name.clone())).unzip();
    Ok(Axis::from_cells(keys, cells)?.with_bare_names(names))
}

/// Lists the parameters under `place`, with dotted names for those that are nested.
fn flatten<'a>(
    file: &'a SourceFile,
    place: &KeyPath,
    written: &Map,
    prefix: &str,
    base: Option<&Map>,
    out: &mut Vec<Parameter<'a>>,
) -> Result<()> {
    for (name, fields) in written {
        let (place, name) = (place.child(name.clone()), format!("{prefix}{name}"));
        // `value: null` is a constant, where any other null counts as absent.
        let spec = Spec { value: fields.child("value").cloned(), ..file.get(place.clone())? };
        if let Some(inner) = &spec.parameters {
            flatten(file, &place.child("parameters"), inner, &format!("{name}."), base, out)?;
        } else {
            let key = if is_own_hyperparameter(&name, &spec, base) {
                format!("params.{name}")
            } else {
                name.clone()
            };
            out.push(Parameter { key: key.into(), name: name.into(), spec, file, place });
        }
    }
    Ok(())
}

/// W&B knows no config, so a name is the script's own unless DeepSpeed or the base has it, or it looks misspelt.
fn is_own_hyperparameter(name: &str, spec: &Spec, base: Option<&Map>) -> bool {
    let schema = DEEPSPEED.newest().schema;
    let first = name.split('.').next().unwrap_or(name);
    if matches!(first, "world_size" | "params") {
        return false;
    }
    // `optimizer: {values: [adam, sgd]}` cannot mean DeepSpeed's section.
    if schema.find(name).is_some_and(|key| key.kind == ValueType::Section) {
        let values = spec.values.as_deref().unwrap_or(spec.value.as_slice());
        return !values.iter().any(|value| value.as_map().is_some());
    }
    let top_level = schema.keys().filter(|key| key.parent == keys::ROOT).map(|key| key.name);
    let is_near =
        (first != name || first.len() >= SHORTEST_MISSPELLING) && closest(first, top_level).is_some();
    let is_known = schema.find(first).is_some() || DEEPSPEED.lifetime(first).is_some();
    !(is_known || is_near || base.is_some_and(|base| base.get(first).is_some()))
}

impl Parameter<'_> {
    fn error(&self, cause: impl AsRef<str>) -> Error {
        self.file.error(&self.place, cause)
    }

    fn error_in(&self, field: &str, cause: impl AsRef<str>) -> Error {
        self.file.error(&self.place.child(field), cause)
    }

    fn required<'v, T>(&self, field: &str, value: &'v Option<T>) -> Result<&'v T> {
        value.as_ref().ok_or_else(|| self.error(format!("the key {field} is missing")))
    }

    fn axis(&self, values: Vec<Value>) -> Result<Axis> {
        Ok(self
            .file
            .locate(&self.place, Axis::new(&self.key, values))?
            .with_bare_names(vec![self.name.clone()]))
    }

    /// The name of its distribution, inferred as W&B infers it.
    fn distribution(&self) -> Result<&str> {
        Ok(match &self.spec {
            Spec { distribution: Some(name), .. } => name,
            Spec { value: Some(_), .. } => "constant",
            Spec { values: Some(_), .. } => "categorical",
            Spec { min: Some(Value::Int(_)), max: Some(Value::Int(_)), .. } => "int_uniform",
            Spec { min: Some(_), max: Some(_), .. } => "uniform",
            _ => return Err(self.error("a parameter needs value, values, min and max, or a distribution")),
        })
    }

    /// `min` and `max`, as a type.
    fn ends<T: serde::de::DeserializeOwned>(&self) -> Result<(T, T)> {
        let end =
            |field, value| self.required(field, value).and_then(|_| self.file.get(self.place.child(field)));
        Ok((end("min", &self.spec.min)?, end("max", &self.spec.max)?))
    }

    fn steps(&self, (low, high): (Value, Value), step: &Value) -> Result<Steps> {
        let numbers = self.ends::<f64>()?;
        if numbers.0 > numbers.1 {
            return Err(self.error("min must not be above max"));
        }
        self.file.locate(&self.place, Steps::new(self.place.name(), &low, &high, step))
    }

    fn integers(&self) -> Result<Steps> {
        let (low, high) = self.ends::<i64>()?;
        self.steps((low.into(), high.into()), &1.into())
    }

    /// `q`, the step that values are rounded to.
    fn quantum(&self) -> Result<f64> {
        let Some(q) = &self.spec.q else { return Ok(1.0) };
        let step = q.as_number().filter(|q| *q > 0.0 && q.is_finite());
        step.ok_or_else(|| self.error_in("q", format!("must be a number above 0, not {q}")))
    }

    /// Its values in a grid.
    fn listed(&self) -> Result<Vec<Value>> {
        let steps = match self.distribution()? {
            "constant" => return Ok(vec![self.required("value", &self.spec.value)?.clone()]),
            "categorical" | "categorical_w_probabilities" => {
                return self.required("values", &self.spec.values).cloned();
            }
            "int_uniform" => self.integers()?,
            "q_uniform" => {
                let (step, (low, high)) = (self.quantum()?, self.ends::<f64>()?);
                let steps = self.steps(self.ends()?, self.spec.q.as_ref().unwrap_or(&Value::Int(1)))?;
                // W&B lists these with numpy's `arange`, which leaves `max` out unless this division rounds up.
                let reaches_max = ((high - low) / step).ceil() as u128 > steps.count(false);
                return self.file.locate(&self.place, steps.list(self.place.name(), reaches_max));
            }
            other => {
                return Err(
                    self.error(format!("a grid cannot list the distribution {other}; use method random"))
                );
            }
        };
        self.file.locate(&self.place, steps.list(self.place.name(), true))
    }

    /// Its values in a random search.
    fn drawn(&self, stream: Stream, count: u64) -> Result<Vec<Value>> {
        let draw: Box<dyn Fn(u64) -> Value> = match self.distribution()? {
            "constant" | "categorical" | "categorical_w_probabilities" => {
                let values = self.listed()?;
                let limits = self.cumulative_weights(values.len())?;
                let total = limits[limits.len() - 1];
                Box::new(move |n| {
                    values[limits.partition_point(|limit| *limit < stream.unit(n) * total)].clone()
                })
            }
            "int_uniform" => {
                let steps = self.integers()?;
                let size = u64::try_from(steps.count(true)).unwrap_or(u64::MAX);
                Box::new(move |n| steps.nth(stream.below(n, size).into()))
            }
            name => {
                let number = self.continuous(name, stream)?;
                let step = name.starts_with("q_").then(|| self.quantum()).transpose()?;
                Box::new(move |n| {
                    step.map_or_else(|| number(n).into(), |step| nearest_multiple(number(n), step))
                })
            }
        };
        let values: Vec<Value> = (0..count).map(draw).collect();
        if values.iter().filter_map(Value::as_number).any(|number| !number.is_finite()) {
            return Err(self.error("the parameter draws numbers that are too large to hold"));
        }
        Ok(values)
    }

    fn cumulative_weights(&self, count: usize) -> Result<Vec<f64>> {
        if count == 0 {
            return Err(self.error("the list of values is empty"));
        }
        let weights = match &self.spec.probabilities {
            None => vec![1.0; count],
            Some(OneOrMany(weights)) => {
                let sums_to_one = (weights.iter().sum::<f64>() - 1.0).abs() < 1e-6;
                if weights.len() != count || weights.iter().any(|weight| *weight < 0.0) || !sums_to_one {
                    let cause = "must be one number for each value, none negative and 1 in sum";
                    return Err(self.error_in("probabilities", cause));
                }
                weights.clone()
            }
        };
        let mut sum = 0.0;
        Ok(Vec::from_iter(weights.iter().map(|weight| {
            sum += weight;
            sum
        })))
    }

    fn continuous(&self, distribution: &str, stream: Stream) -> Result<Box<dyn Fn(u64) -> f64>> {
        let name = distribution.strip_prefix("q_").unwrap_or(distribution);
        if matches!(name, "normal" | "log_normal") {
            let (mean, deviation) = (self.spec.mu.unwrap_or(0.0), self.spec.sigma.unwrap_or(1.0));
            if !(mean.is_finite() && deviation.is_finite() && deviation > 0.0) {
                return Err(self.error("mu and sigma must be finite, and sigma above 0"));
            }
            let is_log = name == "log_normal";
            return Ok(Box::new(move |n| {
                let standard = (-2.0 * stream.unit(2 * n).ln()).sqrt() * (TAU * stream.unit(2 * n + 1)).cos();
                let normal = mean + deviation * standard;
                rounded(if is_log { normal.exp() } else { normal }, 2)
            }));
        }
        let ends = self.ends::<f64>();
        // Without `_values`, the bounds are natural logarithms: of the value, or with `inv_` of its reciprocal.
        let (scale, ends) = match name {
            "uniform" => (Scale::Linear, ends),
            "log_uniform_values" | "inv_log_uniform_values" => (Scale::Log, ends),
            "log_uniform" => (Scale::Log, ends.map(|(low, high)| (low.exp(), high.exp()))),
            "inv_log_uniform" => (Scale::Log, ends.map(|(low, high)| ((-high).exp(), (-low).exp()))),
            _ => {
                let cause = format!("the distribution {} is not supported", Value::from(distribution));
                return Err(self.error_in("distribution", cause));
            }
        };
        let (low, high) = ends?;
        self.file.locate(&self.place, bounds(self.place.name(), &low.into(), &high.into(), scale))?;
        Ok(Box::new(move |n| between(low, high, scale, stream.unit(n))))
    }
}
