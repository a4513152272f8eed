//! Sweep files: trainconf's own, which docs/sweep.md describes, and W&B's.

use std::path::Path;

use super::draw::{Draws, Scale};
use super::field::Field;
use super::range::range;
use super::{Axis, constraint, wandb};
use crate::check::rules;
use crate::error::{Error, Result};
use crate::libraries::deepspeed::{DEEPSPEED, Host};
use crate::schema::Release;
use crate::value::{Map, Text, Value};

const VERSION: i64 = 1;
const KEYS: [&str; 11] = [
    "version",
    "base",
    "deepspeed",
    "host",
    "world_size",
    "params",
    "axes",
    "where",
    "ignore",
    "sample",
    "budget",
];

/// What a sweep file says. The caller supplies what it leaves out.
#[derive(Clone, Debug, Default)]
pub struct Definition {
    /// The base config.
    pub base: Option<Map>,
    /// The axes.
    pub axes: Vec<Axis>,
    /// The count and the seed of a sample to take.
    pub sample: Option<(i64, i64)>,
    /// `deepspeed`, `host`, `world_size`, `params`, `where`, `ignore` and `budget`, as far as they are given.
    pub options: Map,
}

/// What the caller settles, over the file's word.
#[derive(Clone, Debug, Default)]
pub struct Given {
    /// The base config.
    pub base: Option<Map>,
    /// The number of points to draw.
    pub count: Option<i64>,
    /// The seed of those draws.
    pub seed: Option<i64>,
}

/// Whether a file's content describes a sweep, and is not a config.
pub fn is_sweep_file(content: &Map) -> bool {
    ["axes", "base", "parameters", "method"].iter().any(|key| content.get(key).is_some())
}

/// Reads a sweep file of either kind.
pub fn read(path: &Path, given: Given) -> Result<Definition> {
    let source = crate::system::read(path)?;
    let document = source.load()?;
    let top = Field::top(&source, &document);
    if top.get("axes").is_none() && top.get("parameters").or_else(|| top.get("method")).is_some() {
        return wandb::read(&top, given);
    }
    if let Some(version) = top.get("version").filter(|version| version.value != VERSION.into()) {
        return Err(version
            .error(format!("this trainconf reads sweep files of version {VERSION}, not {}", version.value)));
    }
    top.only(&KEYS)?;
    let axes = top.require("axes")?.entries()?.iter().map(axis).collect::<Result<_>>()?;
    let base = match (given.base, top.get("base")) {
        (None, Some(base)) => Some(base_config(&base, path)?),
        (base, _) => base,
    };
    let (mut count, mut seed) = (None, 0);
    if let Some(sample) = top.get("sample") {
        sample.only(&["count", "seed"])?;
        (count, seed) = (Some(sample.require("count")?.integer()?), seed_in(&sample)?);
    }
    let sample = given.count.or(count).map(|count| (count, given.seed.unwrap_or(seed)));
    Ok(Definition { base, axes, sample, options: options(&top)? })
}

fn base_config(base: &Field, file: &Path) -> Result<Map> {
    match &base.value {
        Value::Map(config) => Ok(config.clone()),
        Value::Text(name) => {
            crate::load(file.parent().unwrap_or(file).join(name.as_str())).map_err(|error| match error {
                Error::Io { .. } => base.error(error.to_string()),
                Error::Config(_) => error,
            })
        }
        _ => Err(base.expected("a config, or the path of one")),
    }
}

/// Checks the options here, where their lines are known.
fn options(top: &Field) -> Result<Map> {
    let mut options = Vec::new();
    for field in top.entries()? {
        let each = |check: &dyn Fn(&str) -> Result<()>| {
            field.items().iter().try_for_each(|item| item.place(check(item.text()?)))
        };
        match field.path.name() {
            "deepspeed" => {
                let name = field.value.as_text().map_or_else(|| field.value.to_string(), str::to_owned);
                if name != "installed" {
                    field.place(DEEPSPEED.release(&name).and_then(Release::exactly))?;
                }
            }
            "host" => _ = field.place(Host::named(field.text()?))?,
            "world_size" => {
                _ = field
                    .place(crate::libraries::deepspeed::batch::positive("world_size", field.integer()?))?
            }
            "params" | "budget" => _ = field.map()?,
            "where" => each(&constraint::check_syntax)?,
            "ignore" => each(&|name| rules::named(name).map(drop))?,
            _ => continue,
        }
        options.push((field.path.name().into(), field.value));
    }
    Ok(Map::from_distinct(options))
}

fn axis(field: &Field) -> Result<Axis> {
    let name = field.path.name();
    let keys: Vec<Text> = name.split(',').map(|key| key.trim().into()).collect();
    field.place(match &field.value {
        Value::List(values) if keys.len() == 1 => Axis::new(&keys[0], values.to_vec()),
        Value::List(rows) => Axis::zipped(keys, rows.to_vec()),
        Value::Map(_) => Axis::shared(keys, generated(field)?),
        _ => return Err(field.expected("a list of values, or a map with range, uniform or log_uniform")),
    })
}

fn generated(field: &Field) -> Result<Vec<Value>> {
    let name = field.path.name();
    if let Some(arguments) = field.get("range") {
        field.only(&["range"])?;
        return arguments.place(range(name, arguments.list()?));
    }
    let (scale, bounds) = match (field.get("uniform"), field.get("log_uniform")) {
        (Some(bounds), _) => (Scale::Linear, bounds),
        (_, Some(bounds)) => (Scale::Log, bounds),
        _ => {
            let cause =
                "a map here needs range, uniform or log_uniform; write a nested key with dots, as a.b";
            return Err(field.error(cause));
        }
    };
    field.only(&[bounds.path.name(), "count", "step", "seed"])?;
    let [low, high] = bounds.list()? else { return Err(bounds.expected("a list of two bounds")) };
    let draws = Draws {
        scale,
        low: low.clone(),
        high: high.clone(),
        step: field.get("step").map(|step| step.value),
        count: field.require("count")?.integer()?,
        seed: seed_in(field)?,
    };
    field.place(draws.values(name))
}

fn seed_in(field: &Field) -> Result<i64> {
    field.get("seed").map_or(Ok(0), |seed| seed.integer())
}
