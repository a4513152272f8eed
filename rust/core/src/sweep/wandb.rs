//! W&B's sweep files, for the methods `grid` and `random`.

use std::f64::consts::TAU;

use super::Axis;
use super::draw::{Scale, Stream, between, bounds, draw_count, nearest_multiple, rounded};
use super::field::Field;
use super::file::{Definition, Given};
use super::range::Steps;
use crate::error::Result;
use crate::libraries::deepspeed::{DEEPSPEED, keys};
use crate::schema::ValueType;
use crate::text::closest;
use crate::value::{Map, Text, Value};

const KEYS: [&str; 10] =
    ["value", "values", "probabilities", "distribution", "min", "max", "q", "mu", "sigma", "parameters"];
/// A shorter name that is close to a key of DeepSpeed's is more likely another word than a misspelling.
const SHORTEST_MISSPELLING: usize = 12;

pub(super) fn read(top: &Field, given: Given) -> Result<Definition> {
    let method = top.require("method")?;
    if !matches!(method.text()?, "grid" | "random") {
        let cause = format!("the method {} is not supported, only grid and random", method.value);
        return Err(method.error(cause + "; for a search that learns from results, use trainconf.optuna"));
    }
    let mut parameters = Vec::new();
    flatten(&top.require("parameters")?, "", given.base.as_ref(), &mut parameters)?;
    let seed = given.seed.unwrap_or(0);
    if method.text()? == "grid" {
        let axis = |(key, field): &(Text, Field)| field.place(Axis::new(key, listed(field)?));
        let axes = parameters.iter().map(axis).collect::<Result<_>>()?;
        let sample = given.count.map(|count| (count, seed));
        return Ok(Definition { base: given.base, axes, sample, options: Map::default() });
    }
    let count = match (given.count, top.get("run_cap")) {
        (Some(count), _) => draw_count("count", count)?,
        (_, Some(cap)) => cap.place(draw_count("run_cap", cap.integer()?))?,
        _ => return Err(method.error("a random search needs a count; add run_cap, or ask for a sample")),
    };
    // Every point draws every parameter afresh, so the search is one axis of all keys.
    let column = |(key, field): &(Text, Field)| {
        let values = drawn(field, Stream::new(seed, key.clone().into()), count as u64)?;
        field.place(Axis::new(key, values))
    };
    let columns = parameters.iter().map(column).collect::<Result<Vec<_>>>()?;
    let cells =
        (0..count).flat_map(|row| columns.iter().map(move |column| column.row(row)[0].clone())).collect();
    let axis = top.place(Axis::from_cells(parameters.into_iter().map(|(key, _)| key).collect(), cells))?;
    Ok(Definition { base: given.base, axes: vec![axis], ..Definition::default() })
}

fn flatten<'a>(
    map: &Field<'a>,
    prefix: &str,
    base: Option<&Map>,
    out: &mut Vec<(Text, Field<'a>)>,
) -> Result<()> {
    for field in map.entries()? {
        field.only(&KEYS)?;
        let name = format!("{prefix}{}", field.path.name());
        match field.get("parameters") {
            Some(inner) => flatten(&inner, &format!("{name}."), base, out)?,
            None if is_own_hyperparameter(&name, &field, base) => {
                out.push((format!("params.{name}").into(), field))
            }
            None => out.push((name.into(), field)),
        }
    }
    Ok(())
}

/// W&B knows no config, so a name is the script's own unless DeepSpeed or the base has it, or it looks misspelt.
fn is_own_hyperparameter(name: &str, field: &Field, base: Option<&Map>) -> bool {
    let schema = DEEPSPEED.newest().schema;
    let first = name.split('.').next().unwrap_or(name);
    if matches!(first, "world_size" | "params") {
        return false;
    }
    // `optimizer: {values: [adam, sgd]}` cannot mean DeepSpeed's section.
    if schema.find(name).is_some_and(|key| key.kind == ValueType::Section) {
        let values = field.get("values").or_else(|| field.get("value")).map(|values| values.items());
        return !values.is_some_and(|values| values.iter().any(|each| each.value.as_map().is_some()));
    }
    let top_level = schema.keys().filter(|key| key.parent == keys::ROOT).map(|key| key.name);
    let is_near =
        (first != name || first.len() >= SHORTEST_MISSPELLING) && closest(first, top_level).is_some();
    let is_known = schema.find(first).is_some() || DEEPSPEED.lifetime(first).is_some();
    !(is_known || is_near || base.is_some_and(|base| base.get(first).is_some()))
}

/// The name of a parameter's distribution, inferred as W&B infers it.
fn distribution(field: &Field) -> Result<Text> {
    let is_integer = |key| field.get(key).map(|bound| matches!(bound.value, Value::Int(_)));
    Ok(match (field.get("distribution"), is_integer("min").zip(is_integer("max"))) {
        (Some(name), _) => name.text()?.into(),
        _ if field.get("value").is_some() => "constant".into(),
        _ if field.get("values").is_some() => "categorical".into(),
        (_, Some((true, true))) => "int_uniform".into(),
        (_, Some(_)) => "uniform".into(),
        _ => return Err(field.error("a parameter needs value, values, min and max, or a distribution")),
    })
}

fn steps(field: &Field, step: Value) -> Result<Steps> {
    let (low, high) = (field.require("min")?, field.require("max")?);
    if low.number()? > high.number()? {
        return Err(field.error("min must not be above max"));
    }
    field.place(Steps::new(field.path.name(), &low.value, &high.value, &step))
}

fn integers(field: &Field) -> Result<Steps> {
    let [low, high] = [field.require("min")?.integer()?, field.require("max")?.integer()?].map(Value::Int);
    steps(field, 1.into())?;
    field.place(Steps::new(field.path.name(), &low, &high, &1.into()))
}

fn quantum(field: &Field) -> Result<f64> {
    let Some(q) = field.get("q") else { return Ok(1.0) };
    Some(q.number()?).filter(|q| *q > 0.0).ok_or_else(|| q.expected("above 0"))
}

/// The values of a parameter of a grid.
fn listed(field: &Field) -> Result<Vec<Value>> {
    let steps = match distribution(field)?.as_str() {
        "constant" => return Ok(vec![field.require("value")?.value]),
        "categorical" | "categorical_w_probabilities" => {
            return Ok(field.require("values")?.list()?.to_vec());
        }
        "int_uniform" => integers(field)?,
        "q_uniform" => {
            quantum(field).and_then(|_| steps(field, field.get("q").map_or(1.into(), |q| q.value)))?
        }
        other => {
            return Err(
                field.error(format!("a grid cannot list the distribution {other}; use method random"))
            );
        }
    };
    field.place(steps.list(field.path.name(), true))
}

/// The draws of a parameter of a random search.
fn drawn(field: &Field, stream: Stream, count: u64) -> Result<Vec<Value>> {
    let name = distribution(field)?;
    let draw: Box<dyn Fn(u64) -> Value> = match name.as_str() {
        "constant" | "categorical" | "categorical_w_probabilities" => {
            let values = listed(field)?;
            let limits = cumulative_weights(field, values.len())?;
            let total = limits[limits.len() - 1];
            Box::new(move |n| values[limits.partition_point(|limit| *limit < stream.unit(n) * total)].clone())
        }
        "int_uniform" => {
            let steps = integers(field)?;
            let size = u64::try_from(steps.count(true)).unwrap_or(u64::MAX);
            Box::new(move |n| steps.nth(stream.below(n, size).into()))
        }
        _ => {
            let number = continuous(field, name.strip_prefix("q_").unwrap_or(&name), stream)?;
            let step = name.starts_with("q_").then(|| quantum(field)).transpose()?;
            Box::new(move |n| step.map_or_else(|| number(n).into(), |step| nearest_multiple(number(n), step)))
        }
    };
    let values: Vec<Value> = (0..count).map(draw).collect();
    if values.iter().filter_map(Value::as_number).any(|number| !number.is_finite()) {
        return Err(field.error("it draws numbers that are too large to hold"));
    }
    Ok(values)
}

fn cumulative_weights(field: &Field, count: usize) -> Result<Vec<f64>> {
    if count == 0 {
        return Err(field.error("the list of values is empty"));
    }
    let weights = match field.get("probabilities") {
        None => vec![1.0; count],
        Some(given) => {
            let weights = given.items().iter().map(Field::number).collect::<Result<Vec<_>>>()?;
            let sums_to_one = (weights.iter().sum::<f64>() - 1.0).abs() < 1e-6;
            if weights.len() != count || weights.iter().any(|weight| *weight < 0.0) || !sums_to_one {
                return Err(given.expected("one number for each value, none negative and 1 in sum"));
            }
            weights
        }
    };
    let mut sum = 0.0;
    Ok(Vec::from_iter(weights.iter().map(|weight| {
        sum += weight;
        sum
    })))
}

fn continuous(field: &Field, name: &str, stream: Stream) -> Result<Box<dyn Fn(u64) -> f64>> {
    if matches!(name, "normal" | "log_normal") {
        let number = |key, default| field.get(key).map_or(Ok(default), |field| field.number());
        let (mean, deviation, is_log) = (number("mu", 0.0)?, number("sigma", 1.0)?, name == "log_normal");
        if deviation <= 0.0 {
            return Err(field.require("sigma")?.expected("above 0"));
        }
        return Ok(Box::new(move |n| {
            let standard = (-2.0 * stream.unit(2 * n).ln()).sqrt() * (TAU * stream.unit(2 * n + 1)).cos();
            let normal = mean + deviation * standard;
            rounded(if is_log { normal.exp() } else { normal }, 2)
        }));
    }
    let ends = || Ok((field.require("min")?.number()?, field.require("max")?.number()?));
    // Without `_values`, the bounds are natural logarithms: of the value, or with `inv_` of its reciprocal.
    let (scale, ends): (_, Result<_>) = match name {
        "uniform" => (Scale::Linear, ends()),
        "log_uniform_values" | "inv_log_uniform_values" => (Scale::Log, ends()),
        "log_uniform" => (Scale::Log, ends().map(|(low, high)| (low.exp(), high.exp()))),
        "inv_log_uniform" => (Scale::Log, ends().map(|(low, high)| ((-high).exp(), (-low).exp()))),
        _ => {
            let distribution = field.require("distribution")?;
            return Err(
                distribution.error(format!("the distribution {} is not supported", distribution.value))
            );
        }
    };
    let (low, high) = ends?;
    field.place(bounds(field.path.name(), &low.into(), &high.into(), scale))?;
    Ok(Box::new(move |n| between(low, high, scale, stream.unit(n))))
}
