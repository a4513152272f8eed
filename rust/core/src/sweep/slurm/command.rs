//! The training command, with placeholders such as `{config}` and `{params.seed}`.

use std::path::Path;

use super::Launcher;
use crate::error::{Error, Result};
use crate::launch::Launch;
use crate::libraries::argparse::{Flag, Takes};
use crate::libraries::slurm::quote;
use crate::sweep::axis::Place;
use crate::sweep::constraint::{Name, PointValues};
use crate::sweep::{Point, Run, Sweep};
use crate::system::{self, output};
use crate::text::{brief, listing};
use crate::value::Value;
use crate::write::json_line;

enum Piece {
    Text(String),
    Config,
    Id,
    Index,
    /// All of the Trainer's arguments, as flags. It is a word of its own.
    TrainerFlags,
    /// With the place that an axis of this name would set.
    Value(Name, Option<Place>),
}

pub(super) struct Command(Vec<Vec<Piece>>);

impl Command {
    pub fn new(words: &[String], sweep: &Sweep) -> Result<Self> {
        if words.is_empty() {
            return Err(Error::config(
                "command",
                "no command is given; name the training script and its arguments",
            ));
        }
        let read = |word: &String| {
            quote::word(word)?;
            if word == "{trainer}" && sweep.has_trainer() && sweep.base().get("trainer").is_none() {
                return Ok(vec![Piece::TrainerFlags]);
            }
            pieces(word, sweep)
                .map_err(|cause| Error::config("command", format!("in `{}`: {cause}", brief(word))))
        };
        words.iter().map(read).collect::<Result<_>>().map(Self)
    }

    /// The words for one run, quoted for bash: as they are run, and without what only places the run.
    pub fn lines(
        &self,
        sweep: &Sweep,
        run: Run,
        point: &Point,
        config_path: &str,
    ) -> Result<(String, String)> {
        let launch = sweep.launch(point)?;
        let facts = PointValues::new(point, &launch);
        let has_flags = self.0.iter().flatten().any(|piece| matches!(piece, Piece::TrainerFlags));
        let flags = if has_flags { trainer_flags(point, &launch)? } else { Vec::new() };
        let line = |config: &str, id: &str, index: &str| {
            let text = |piece: &Piece| match piece {
                Piece::Text(text) => text.clone(),
                Piece::Config => config.to_owned(),
                Piece::Id => id.to_owned(),
                Piece::Index => index.to_owned(),
                Piece::TrainerFlags => String::new(),
                Piece::Value(name, _) => as_word(name.value(&facts)),
            };
            let words = self.0.iter().flat_map(|word| match word.as_slice() {
                [Piece::TrainerFlags] => flags.clone(),
                pieces => vec![pieces.iter().map(text).collect()],
            });
            let words = words.map(|word| quote::word(&word));
            Ok::<_, Error>(words.collect::<Result<Vec<_>>>()?.join(" "))
        };
        Ok((
            line(config_path, &run.id.to_string(), &{ run.index }.to_string())?,
            line("{config}", "{id}", "{index}")?,
        ))
    }

    pub fn names_index(&self) -> bool {
        self.0.iter().flatten().any(|piece| matches!(piece, Piece::Index))
    }

    /// Warnings of the config and the swept values that neither the command nor its program takes.
    pub fn undelivered(&self, sweep: &Sweep, launcher: Launcher) -> Vec<String> {
        let pieces = || self.0.iter().flatten();
        let has_config = launcher == Launcher::Accelerate
            || pieces().any(|piece| matches!(piece, Piece::Config))
            || self.reads_variable("TRAINCONF_CONFIG");
        let is_named = |place: &Place| {
            pieces().any(|piece| match piece {
                Piece::Value(_, Some(named)) => named.overlaps(place),
                Piece::TrainerFlags => matches!(place, Place::Trainer(_)),
                _ => false,
            })
        };
        let mut warnings = Vec::new();
        if !has_config {
            warnings.push("the command has no {config}, so no run's config reaches its job".to_owned());
        }
        let (mut lost, mut lost_arguments) = (Vec::new(), Vec::new());
        for axis in sweep.axes() {
            for (column, (key, place)) in axis.keys().iter().zip(&axis.places).enumerate() {
                let varies = axis.column(column).any(|value| *value != axis.row(0)[column]);
                match place {
                    _ if !varies || is_named(place) => {}
                    Place::Param(_) => lost.push(format!("{{{}}}", brief(key))),
                    Place::Trainer(_) => lost_arguments.push(brief(key).to_string()),
                    Place::Config(_) | Place::WorldSize => {}
                }
            }
        }
        if !lost_arguments.is_empty() {
            let names = listing(lost_arguments, "or");
            warnings.push(format!("the command has no {{trainer}}, so no job gets its value of {names}"));
        }
        if !lost.is_empty() && !self.reads_variable("TRAINCONF_PARAMS") {
            warnings.push(format!(
                "the command has no {}, so runs that differ only in that will train alike, unless the program \
                 reads TRAINCONF_PARAMS",
                listing(lost, "or"),
            ));
        }
        warnings
    }

    /// Whether the command, or a small file that it names, mentions one of the variables that a task sets.
    fn reads_variable(&self, name: &str) -> bool {
        self.0.iter().flatten().any(|piece| {
            let Piece::Text(text) = piece else { return false };
            let file = Path::new(text);
            text.contains(name)
                || output::is_file(file) && system::read(file).is_ok_and(|source| source.text.contains(name))
        })
    }
}

fn trainer_flags(point: &Point, launch: &Launch) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for (name, value) in point.training_arguments.iter().filter(|(_, value)| !value.is_null()) {
        let flag = launch.trainer.as_ref().and_then(|given| given.schema.find(name)).and_then(Flag::of_key);
        let takes_several = flag.is_none_or(|flag| matches!(flag.takes, Takes::Some | Takes::Any));
        let items = value.as_list().map(|items| Vec::from_iter(items.iter().cloned().map(as_word)));
        match items {
            Some(items) if takes_several => {
                if items.is_empty() || items.iter().any(|item| item.starts_with('-')) {
                    let cause =
                        format!("{value} cannot be given as a flag; pass it to the program in another way");
                    return Err(Error::config(format!("trainer.{name}"), cause));
                }
                words.push(format!("--{name}"));
                words.extend(items);
            }
            // After `=`, text that starts with a dash is still a value.
            Some(items) => words.push(format!("--{name}={}", items.join(" "))),
            None => words.push(format!("--{name}={}", as_word(value.clone()))),
        }
    }
    Ok(words)
}

fn as_word(value: Value) -> String {
    // A program's `int` refuses "1000.0", and its `float` takes "1000".
    let value = value.as_whole().map_or(value, Value::Int);
    value.as_text().map_or_else(|| json_line(&value), str::to_owned)
}

fn pieces(word: &str, sweep: &Sweep) -> Result<Vec<Piece>, String> {
    let (mut pieces, mut rest) = (Vec::new(), word);
    while let Some(at) = rest.find(['{', '}']) {
        let (brace, after) = (&rest[at..=at], &rest[at + 1..]);
        if let Some(after) = after.strip_prefix(brace) {
            pieces.push(Piece::Text(rest[..=at].to_owned()));
            rest = after;
            continue;
        }
        let (name, after) =
            after.split_once('}').filter(|_| brace == "{").ok_or("write a lone brace twice")?;
        pieces.push(Piece::Text(rest[..at].to_owned()));
        pieces.push(match name {
            "config" => Piece::Config,
            "id" => Piece::Id,
            "index" => Piece::Index,
            _ => Piece::Value(Name::new(name, &sweep.names())?, Place::named(name).ok()),
        });
        rest = after;
    }
    pieces.push(Piece::Text(rest.to_owned()));
    Ok(pieces)
}
