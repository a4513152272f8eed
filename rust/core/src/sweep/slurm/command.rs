//! The training command, with placeholders such as `{config}` and `{params.seed}`.

use super::quote;
use crate::error::{Error, Result};
use crate::sweep::constraint::{Name, PointValues};
use crate::sweep::{Point, Run, Sweep};
use crate::text::brief;
use crate::write::json_line;

enum Piece {
    Text(String),
    Config,
    Id,
    Index,
    Value(Name),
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

    /// The words for one run, quoted for bash.
    pub fn line(&self, sweep: &Sweep, run: Run, point: &Point, config_path: &str) -> Result<String> {
        let facts =
            PointValues { settings: &sweep.settings(point), config: &point.config, params: &point.params };
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Config => config_path.to_owned(),
            Piece::Id => run.id.to_string(),
            Piece::Index => run.index.to_string(),
            Piece::Value(name) => {
                let value = name.value(&facts);
                // A program's `int` refuses "1000.0", and its `float` takes "1000".
                let value = value.as_whole().map_or(value, crate::Value::Int);
                value.as_text().map_or_else(|| json_line(&value), str::to_owned)
            }
        };
        let words = self.0.iter().map(|word| quote::word(&word.iter().map(text).collect::<String>()));
        Ok(words.collect::<Result<Vec<_>>>()?.join(" "))
    }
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
            _ => Piece::Value(Name::new(name, sweep.base(), sweep.axes(), sweep.options())?),
        });
        rest = after;
    }
    pieces.push(Piece::Text(rest.to_owned()));
    Ok(pieces)
}
