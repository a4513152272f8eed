//! Axes in Hydra's spelling: `key=a,b,c`, `key=choice(a,b)` and `key=range(start,stop,step)`.

use super::Axis;
use super::range::range;
use crate::error::{Error, Result};
use crate::overrides;
use crate::path::KeyPath;
use crate::text::brief;
use crate::value::{Text, Value};

/// Reads one axis. Several keys before `=`, as in `a,b=[1,2],[3,4]`, vary together.
pub fn axis(text: &str) -> Result<Axis> {
    let Some((names, values)) = text.split_once('=') else {
        return Err(Error::config("", format!("the axis `{}` needs the form key=a,b,c", brief(text))));
    };
    let key = |name| Ok(Text::from(overrides::split(name)?.0.to_string()));
    let keys = names.split(',').map(key).collect::<Result<Vec<_>>>()?;
    let name = keys.join(", ");
    let path = KeyPath::dotted(&name);
    let values = match call(values) {
        _ if values.trim().is_empty() => Vec::new(),
        None => overrides::values(&path, values)?,
        Some(("choice", arguments)) if arguments.trim().is_empty() => Vec::new(),
        Some(("choice", arguments)) => overrides::values(&path, arguments)?,
        Some(("range", arguments)) => {
            return Axis::shared(keys, range(&name, &range_arguments(&path, arguments)?)?);
        }
        Some((other, _)) => {
            let cause = format!(
                "{}() is not supported; use a,b,c, choice() or range(), or quote the text",
                brief(other)
            );
            return Err(Error::config(name, cause));
        }
    };
    if keys.len() == 1 { Axis::new(&name, values) } else { Axis::zipped(keys, values) }
}

/// The name and the arguments, if the text calls a function.
fn call(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.trim().split_once('(')?;
    let is_name = !name.is_empty() && name.trim_end().chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then_some((name.trim_end(), rest.strip_suffix(')')?))
}

/// The arguments in order. Hydra also takes them by name, as in `range(start=0, stop=3)`.
fn range_arguments(path: &KeyPath, text: &str) -> Result<Vec<Value>> {
    let mut slots: [Option<Value>; 3] = Default::default();
    let refusal = || Error::config(path, format!("range({}) must be range(start, stop, step)", brief(text)));
    for (place, argument) in text.split(',').enumerate() {
        let (place, value) = match argument.split_once('=') {
            Some((name, value)) => {
                (["start", "stop", "step"].iter().position(|own| *own == name.trim()), value)
            }
            None => (Some(place), argument),
        };
        let slot = place.and_then(|place| slots.get_mut(place)).filter(|slot| slot.is_none());
        *slot.ok_or_else(refusal)? = overrides::values(path, value)?.pop();
    }
    match slots {
        [Some(stop), None, step] => Ok(vec![0.into(), stop, step.unwrap_or(1.into())]),
        [start, Some(stop), step] => Ok(vec![start.unwrap_or(0.into()), stop, step.unwrap_or(1.into())]),
        _ => Err(refusal()),
    }
}
