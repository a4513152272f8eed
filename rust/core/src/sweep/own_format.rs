//! trainconf's own sweep files.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::draw::{Draws, Scale};
use super::file::{Choices, FileContent};
use super::range::range;
use super::source_file::SourceFile;
use super::{Axis, Base, constraint};
use crate::check::rules;
use crate::error::{Error, Result};
use crate::libraries::deepspeed::batch::positive;
use crate::libraries::deepspeed::{DEEPSPEED, Host};
use crate::map;
use crate::path::KeyPath;
use crate::schema::Release;
use crate::typed::OneOrMany;
use crate::value::{Map, Text, Value};

const VERSION: i64 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Top {
    /// Read before the rest, which a later version may spell differently.
    #[serde(rename = "version")]
    _version: Option<IgnoredAny>,
    base: Option<Value>,
    /// YAML reads a version such as 0.20 as a number.
    deepspeed: Option<Value>,
    host: Option<String>,
    world_size: Option<i64>,
    params: Option<Map>,
    training_arguments: Option<Map>,
    versions: Option<Value>,
    cwd: Option<String>,
    env: Option<Map>,
    axes: Map,
    #[serde(default, rename = "where")]
    constraints: OneOrMany<String>,
    #[serde(default)]
    ignore: OneOrMany<String>,
    sample: Option<Sample>,
    budget: Option<Map>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Sample {
    count: i64,
    #[serde(default)]
    seed: i64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RangeAxis {
    range: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DrawnAxis {
    uniform: Option<Vec<Value>>,
    log_uniform: Option<Vec<Value>>,
    count: i64,
    step: Option<Value>,
    #[serde(default)]
    seed: i64,
}

pub(super) fn read(file: &SourceFile, path: &Path, choices: Choices) -> Result<FileContent> {
    if let Some(version) = file.content().get("version").filter(|version| **version != VERSION.into()) {
        let cause = format!("this trainconf reads sweep files of version {VERSION}, not {version}");
        return Err(file.error(&"version".into(), cause));
    }
    let top: Top = file.get("")?;
    let axes = top.axes.iter().map(|(name, value)| axis(file, name, value)).collect::<Result<_>>()?;
    let base = match (choices.base, &top.base) {
        (None, Some(base)) => Some(base_config(file, path, base)?),
        (base, _) => base,
    };
    let seed = choices.seed.or(top.sample.map(|sample| sample.seed)).unwrap_or(0);
    let sample = choices.count.or(top.sample.map(|sample| sample.count)).map(|count| (count, seed));
    Ok(FileContent { base, axes, sample, options: options(file, path, top)? })
}

fn base_config(file: &SourceFile, path: &Path, base: &Value) -> Result<Base> {
    let key = "base".into();
    match base {
        Value::Map(config) => Base::of_config(config.clone()),
        Value::Text(name) => {
            Base::load(&path.parent().unwrap_or(path).join(name.as_str())).map_err(|error| match error {
                Error::Io { .. } => file.error(&key, error.to_string()),
                Error::Config(_) => error,
            })
        }
        _ => Err(file.error(
            &key,
            format!("must be a config, or the path of a config, a recipe or a script, not {base}"),
        )),
    }
}

/// Checks the options here, where their lines are known.
fn options(file: &SourceFile, path: &Path, top: Top) -> Result<Map> {
    let release = top.deepspeed.map(|name| name.as_text().map_or_else(|| name.to_string(), str::to_owned));
    if let Some(name) = release.as_deref().filter(|name| *name != "installed") {
        file.locate(&"deepspeed".into(), DEEPSPEED.release(name).and_then(Release::exactly))?;
    }
    file.locate(&"host".into(), top.host.as_deref().map(Host::named).transpose())?;
    file.locate(&"world_size".into(), top.world_size.map(|size| positive("world_size", size)).transpose())?;
    let checked = |key: &str, texts: OneOrMany<String>, check: &dyn Fn(&str) -> Result<()>| {
        let item = |(at, text): (usize, String)| {
            file.locate(&KeyPath::dotted(key).child(at.to_string()), check(&text)).map(|()| Value::from(text))
        };
        texts.0.into_iter().enumerate().map(item).collect::<Result<Vec<_>>>()
    };
    let options = map! {
        "deepspeed" => release,
        "host" => top.host,
        "world_size" => top.world_size,
        "params" => top.params,
        "training_arguments" => top.training_arguments,
        "versions" => top.versions,
        "cwd" => top.cwd.map(|cwd| path.with_file_name("").join(cwd).to_string_lossy().into_owned()),
        "env" => top.env,
        "where" => checked("where", top.constraints, &constraint::check_syntax)?,
        "ignore" => checked("ignore", top.ignore, &|name| rules::named(name).map(drop))?,
        "budget" => top.budget,
    };
    Ok(options.iter().filter(|(_, value)| !value.is_null()).cloned().collect())
}

fn axis(file: &SourceFile, name: &str, value: &Value) -> Result<Axis> {
    let place = KeyPath::dotted("axes").child(name);
    let keys: Vec<Text> = name.split(',').map(|key| key.trim().into()).collect();
    let axis = match value {
        Value::List(values) if keys.len() == 1 => Axis::new(&keys[0], values.to_vec()),
        Value::List(rows) => Axis::zipped(keys, rows.to_vec()),
        Value::Map(generator) => Axis::shared(keys, generated(file, &place, generator)?),
        _ => {
            let cause =
                format!("must be a list of values, or a map with range, uniform or log_uniform, not {value}");
            return Err(file.error(&place, cause));
        }
    };
    file.locate(&place, axis)
}

fn generated(file: &SourceFile, place: &KeyPath, generator: &Map) -> Result<Vec<Value>> {
    if generator.get("range").is_some() {
        let axis: RangeAxis = file.get(place.clone())?;
        return file.locate(&place.child("range"), range(place.name(), &axis.range));
    }
    if generator.get("uniform").or(generator.get("log_uniform")).is_none() {
        let cause = "a map here needs range, uniform or log_uniform; write a nested key with dots, as a.b";
        return Err(file.error(place, cause));
    }
    let DrawnAxis { uniform, log_uniform, count, step, seed } = file.get(place.clone())?;
    let (scale, low, high) = match (uniform.as_deref(), log_uniform.as_deref()) {
        (Some([low, high]), None) => (Scale::Linear, low.clone(), high.clone()),
        (None, Some([low, high])) => (Scale::Log, low.clone(), high.clone()),
        _ => return Err(file.error(place, "either uniform or log_uniform must be a list of two bounds")),
    };
    file.locate(place, Draws { scale, low, high, step, count, seed }.values(place.name()))
}
