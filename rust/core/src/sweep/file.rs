//! Sweep files, and what a caller lays over them. docs/sweep.md describes both.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::source_file::SourceFile;
use super::{Axis, Base, hydra, own_format, wandb};
use crate::error::{Error, Result};
use crate::launch::is_script;
use crate::system::{self, output};
use crate::text::listing;
use crate::value::{Map, Text, Value};

/// All that makes a sweep.
#[derive(Clone, Debug)]
pub struct Definition {
    pub base: Base,
    pub axes: Vec<Axis>,
    /// The count and the seed of a sample to take.
    pub sample: Option<(i64, i64)>,
    /// The keywords of Python's `Sweep`, the budget aside, as far as they are given.
    pub options: Map,
    pub budget: Option<BudgetArguments>,
}

/// The arguments of a budget. The caller makes it, since the model may have to be fetched.
#[derive(Clone, Debug)]
pub struct BudgetArguments {
    pub fields: Map,
    /// The sweep file, if all the arguments come from there.
    pub file: Option<PathBuf>,
    /// The model that the sweep file names, if it lies beside that file.
    pub model_path: Option<PathBuf>,
}

/// What a caller chooses in place of the file's base and sample.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub base: Option<Base>,
    /// The number of points to draw.
    pub count: Option<i64>,
    pub seed: Option<i64>,
}

/// What a file says, after the caller's [`Choices`].
#[derive(Default)]
pub(super) struct FileContent {
    pub base: Option<Base>,
    pub axes: Vec<Axis>,
    pub sample: Option<(i64, i64)>,
    /// As [`Definition::options`], and `budget`.
    pub options: Map,
}

/// Reads a sweep file of either kind. The options named in `replaced` are the caller's, and are left out.
pub fn read(path: &Path, choices: Choices, replaced: &[String]) -> Result<Definition> {
    let mut content = read_either_kind(&SourceFile::read(path)?, path, choices)?;
    content.options = replaced.iter().fold(content.options, |options, name| options.with(name, None));
    let has_release = replaced.iter().any(|name| name == "deepspeed");
    content.complete(path, &Map::default(), has_release)
}

/// Reads a sweep file or a base, and lays a command line over it.
///
/// `axes` are in Hydra's spelling, or `~key` to delete a key of the base. `flags` has the keys of a sweep file.
pub fn read_with_flags(path: &Path, choices: Choices, axes: &[String], flags: &Map) -> Result<Definition> {
    let source = system::read(path)?;
    let file = (!is_script(&source)).then(|| SourceFile::of(source.clone())).transpose()?;
    let is_sweep_file = |file: &SourceFile| {
        ["axes", "base", "parameters", "method"].iter().any(|key| file.content().get(key).is_some())
    };
    let mut content = if let Some(file) = file.filter(is_sweep_file) {
        read_either_kind(&file, path, choices)?
    } else if choices.base.is_some() {
        return Err(Error::config(
            "--base",
            format!("{} has no axes, so it is the base config itself", path.display()),
        ));
    } else {
        let sample = choices.count.map(|count| (count, choices.seed.unwrap_or(0)));
        FileContent { base: Some(Base::of_source(source)?), sample, ..FileContent::default() }
    };
    let (deletions, axes): (Vec<_>, Vec<_>) = axes.iter().partition(|text| text.starts_with('~'));
    let axes = axes.into_iter().map(|text| hydra::axis(text)).collect::<Result<_>>()?;
    content.lay_axes_over(axes, flags.get("world_size").is_some());
    let mut definition = content.complete(path, flags, false)?;
    definition.base = deletions.into_iter().try_fold(definition.base, |base, text| base.without(text))?;
    Ok(definition)
}

fn read_either_kind(file: &SourceFile, path: &Path, choices: Choices) -> Result<FileContent> {
    let has = |key| file.content().get(key).is_some();
    if !has("axes") && (has("parameters") || has("method")) {
        wandb::read(file, choices)
    } else {
        own_format::read(file, path, choices)
    }
}

impl FileContent {
    /// An axis takes the place of the file's axis for the same keys. The world size is an axis or a number, not both.
    fn lay_axes_over(&mut self, axes: Vec<Axis>, has_world_size_flag: bool) {
        let mut places: HashMap<String, usize> = self.axes.iter().map(Axis::name).zip(0..).collect();
        for axis in axes {
            if axis.keys().iter().any(|key| key == "world_size") {
                self.options = self.options.with("world_size", None);
            }
            let bare = axis.name().strip_prefix("trainer.").map(Text::from);
            let of_wandb =
                || self.axes.iter().position(|own| bare.is_some() && own.bare_names == bare.as_slice());
            match places.remove(&axis.name()).or_else(of_wandb) {
                Some(place) => self.axes[place] = axis,
                None => self.axes.push(axis),
            }
        }
        if let Some(place) = places.remove("world_size").filter(|_| has_world_size_flag) {
            self.axes.remove(place);
        }
    }

    /// Lays the flags over the options: lists are joined, maps are merged, and anything else is replaced.
    fn complete(self, path: &Path, flags: &Map, has_release: bool) -> Result<Definition> {
        let mut options = self.options.merge(flags);
        for name in ["where", "ignore"] {
            if let (Some(own), Some(Value::List(added))) = (self.options.get(name), flags.get(name)) {
                let own = own.as_list().unwrap_or(std::slice::from_ref(own));
                options = options.with(name, Some([own, &added[..]].concat().into()));
            }
        }
        let missing = |name: &str| {
            let cause = format!("the file does not name it; pass {name}=, or --{name} on the command line");
            Error::config(name, cause).in_file(path, None)
        };
        let base = self.base.ok_or_else(|| missing("base"))?;
        if matches!(base, Base::Config(..)) && !has_release && options.get("deepspeed").is_none() {
            return Err(missing("deepspeed"));
        }
        let budget = options.get("budget").and_then(Value::as_map);
        let budget =
            budget.map(|fields| budget_arguments(fields, &base, path, flags.get("budget"))).transpose()?;
        Ok(Definition {
            base,
            axes: self.axes,
            sample: self.sample,
            options: options.with("budget", None),
            budget,
        })
    }
}

fn budget_arguments(
    fields: &Map,
    base: &Base,
    path: &Path,
    flags: Option<&Value>,
) -> Result<BudgetArguments> {
    let file = flags.is_none().then(|| path.to_owned());
    let is_given =
        |key: &str| fields.get(key).is_some() || key == "model" && fields.get("parameters").is_some();
    // A launch may state the model and the length itself.
    let is_needed = |key: &&str| *key == "gpu_memory" || matches!(base, Base::Config(..));
    let missing: Vec<_> = ["model", "gpu_memory", "seq_len"]
        .into_iter()
        .filter(is_needed)
        .filter(|key| !is_given(key))
        .collect();
    if !missing.is_empty() {
        let error = Error::config("budget", format!("a memory check also needs {}", listing(missing, "and")));
        return Err(if file.is_some() { error.in_file(path, None) } else { error });
    }
    let is_files_model = flags.is_none_or(|flags| flags.child("model").is_none());
    let model = fields.get("model").and_then(Value::as_text).filter(|_| is_files_model);
    let model_path = model.map(|name| path.with_file_name("").join(name)).filter(|path| output::exists(path));
    Ok(BudgetArguments { fields: fields.clone(), file, model_path })
}
