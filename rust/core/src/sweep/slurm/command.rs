//! The training command, with placeholders such as `{config}` and `{params.seed}`.

use std::path::Path;

use super::Launcher;
use crate::error::{Error, Result};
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
    /// With the place that an axis of this name would set.
    Value(Name, Option<Place>),
}

pub(super) struct Command(Vec<Vec<Piece>>);

impl Command {
    pub fn new(words: &[String], sweep: &Sweep) -> Result<Self> {
        if words.is_empty() {
            return Err(Error::config("command", "it is empty; name the training script and its arguments"));
        }
        let read = |word: &String| {
            quote::word(word)?;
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
        let line = |config: &str, id: &str, index: &str| {
            let text = |piece: &Piece| match piece {
                Piece::Text(text) => text.clone(),
                Piece::Config => config.to_owned(),
                Piece::Id => id.to_owned(),
                Piece::Index => index.to_owned(),
                Piece::Value(name, _) => as_word(name.value(&facts)),
            };
            let words = self.0.iter().map(|word| quote::word(&word.iter().map(text).collect::<String>()));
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
            pieces().any(|piece| matches!(piece, Piece::Value(_, Some(named)) if named.overlaps(place)))
        };
        let mut warnings = Vec::new();
        if !has_config {
            warnings.push("the command has no {config}, so no run's config reaches its job".to_owned());
        }
        let mut lost = Vec::new();
        for axis in sweep.axes() {
            for (column, (key, place)) in axis.keys().iter().zip(&axis.places).enumerate() {
                let varies = axis.column(column).any(|value| *value != axis.row(0)[column]);
                if varies && place.hyperparameter().is_some() && !is_named(place) {
                    lost.push(format!("{{{}}}", brief(key)));
                }
            }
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
