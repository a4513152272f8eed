//! A run's own copy of the launch: its files in one folder, naming each other, with an output folder of its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::with_edits;
use super::flag::value_at;
use super::id::{LABELS, OUTPUT_FOLDERS};
use super::named::{before_name, config_files, file_of, keys_naming};
use super::slot::{Finder, Home, Role, Slot};
use super::{Files, Reading, Template};
use crate::edit::Edit;
use crate::error::{Error, Result};
use crate::finding::TextEdit;
use crate::launch::{FileKind, Launch, Supplier};
use crate::libraries::slurm::quote;
use crate::source::Source;
use crate::sweep::{Run, Sweep, trainer};
use crate::system::{self, output};
use crate::text::listing;
use crate::value::Value;

/// The variable that holds the path of the script which a copy was made of.
const ORIGINAL: &str = "TRAINCONF_BASE";
/// The output folder inside a run's own, for a launch that names none.
const DEFAULT_OUTPUT: &str = "output";

/// One file of a run.
#[derive(Clone, Debug)]
pub struct RunFile {
    /// Its name in the run's folder.
    pub name: String,
    pub content: Vec<u8>,
    pub is_script: bool,
}

/// The names of a launch's files in a run's folder, the entry first.
pub(super) fn file_names(launch: &Launch, entry: &Source) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for source in [entry].into_iter().chain(config_files(launch, entry).into_iter().map(|source| &**source)) {
        let mut name = source.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        while name == DEFAULT_OUTPUT || names.iter().any(|taken| taken.eq_ignore_ascii_case(&name)) {
            name.insert(0, '_');
        }
        names.push(name);
    }
    names
}

impl Sweep {
    /// The files of a run of a launch as they must be in `folder`, the one to start first. A config's run has none.
    pub fn files_of(&self, run: Run, folder: &Path) -> Result<Vec<RunFile>> {
        let point = self.point(run.index)?;
        let Some((template, files)) = self.template().zip(point.files.as_deref()) else {
            return Ok(Vec::new());
        };
        let folder = PathBuf::from(output::absolute_text(folder)?);
        let reading = files.read()?;
        let copies = copies(files, &reading, &folder, &run.id.to_string())?;
        let is_input = |copy: &&Source| {
            template
                .inputs
                .iter()
                .any(|input| system::canonical(&input.path) == system::canonical(&copy.path))
        };
        if let Some(copy) = copies.iter().find(is_input) {
            let cause = "a run's copy would take the place of this file of the base; name another folder";
            return Err(Error::config("", cause).in_file(&copy.path, None));
        }
        let mut moved =
            Files { entry: Arc::new(copies[0].clone()), edited: copies[1..].to_vec(), ..files.clone() };
        moved.options.cwd = Some(template.folder.clone());
        moved.options.deepspeed = Some(reading.launch().releases.deepspeed.release);
        let started = |reading: &Reading| {
            let cwd =
                reading.launch().invocation.as_ref().and_then(|invocation| invocation.command.cwd.as_deref());
            Ok::<_, Error>((reading.id(&point)?, cwd.map(system::normalised)))
        };
        if moved.read().and_then(|moved| started(&moved)).ok() != Some(started(&reading)?) {
            let cause =
                "a copy of it in another folder would start another run, since it depends on its own path";
            return Err(Error::config("", cause).in_file(template.entry(), None));
        }
        let file = |(at, copy): (usize, &Source)| RunFile {
            name: copy.path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            content: copy.to_bytes(),
            is_script: at == 0 && template.kind == FileKind::Script,
        };
        Ok(copies.iter().enumerate().map(file).collect())
    }

    /// Warnings of what the runs' copies of a launch will lack or share.
    pub fn copy_warnings(&self) -> Result<Vec<String>> {
        let point = self.point(0)?;
        let Some((template, files)) = self.template().zip(point.files.as_deref()) else {
            return Ok(Vec::new());
        };
        let mut warnings = template.unwritten(self);
        let reading = files.read()?;
        if template.kind == FileKind::Script
            && output_of(&Finder::new(files, &reading, false), reading.launch()).is_none()
        {
            warnings.push(
                "the script names no output folder, so its copies may write over each other's results".into(),
            );
        }
        Ok(warnings)
    }
}

impl Template {
    fn unwritten(&self, sweep: &Sweep) -> Vec<String> {
        let params = trainer::names(sweep.axes(), sweep.options(), false);
        let is_swept = |place| sweep.places().any(|own| own.overlaps(place));
        let assumed =
            self.slots.iter().filter(|(place, slot)| matches!(slot, Slot::Assumed) && is_swept(place));
        let names = params
            .iter()
            .map(|name| format!("params.{name}"))
            .chain(assumed.map(|(place, _)| place.to_string()));
        let names: Vec<_> = names.collect();
        let warning = || {
            let kind = self.kind.in_words();
            format!(
                "{kind} has no place for {}, so only the manifest has each run's value",
                listing(&names, "or")
            )
        };
        Vec::from_iter((!names.is_empty()).then(warning))
    }
}

/// The name under which the launch takes its output folder, and where it is set.
fn output_of(finder: &Finder, launch: &Launch) -> Option<(&'static str, Home)> {
    let recipe = file_of(launch, Role::Recipe).map(|(_, recipe)| recipe);
    let homes = OUTPUT_FOLDERS.into_iter().map(|name| (name, finder.home(name)));
    let is_set = |(name, home): &(&str, Home)| match home {
        Home::Recipe(_) => recipe.as_ref().is_some_and(|recipe| recipe.get(name).is_some()),
        other => matches!(other, Home::Flag(_)),
    };
    let usual = OUTPUT_FOLDERS[0];
    let is_taken = recipe.is_some()
        || finder
            .declared(usual)
            .is_some_and(|(_, supplier)| supplier != Supplier::Guess || launch.trainer.is_some());
    homes.clone().find(is_set).or_else(|| homes.clone().next().filter(|_| is_taken))
}

/// The launch's files under their paths in `folder`, the entry first.
fn copies(files: &Files, reading: &Reading, folder: &Path, id: &str) -> Result<Vec<Source>> {
    let (launch, finder) = (reading.launch(), Finder::new(files, reading, false));
    let mut sources = vec![&files.entry];
    sources.extend(config_files(launch, &files.entry));
    let paths: Vec<_> = file_names(launch, &files.entry).iter().map(|name| folder.join(name)).collect();
    let named = || sources.iter().zip(&paths).skip(1).map(|(source, path)| (source, path.to_string_lossy()));

    let mut in_script = Vec::new();
    if let Some(script) = &finder.script {
        let command = script.command();
        for (source, path) in named() {
            if command.written(&system::normalised(&source.path)).is_some() {
                let cause = "the script edits this file as it starts, so a run cannot have a copy of its own";
                return Err(Error::config("", cause).in_file(&source.path, None));
            }
            for (at, word) in command.words.iter().enumerate() {
                let Some(start) = before_name(word, command, source) else { continue };
                let spot = script.spot_of(at..at + 1).ok_or_else(|| script.refusal(source.path.display()))?;
                in_script.push(spot.edit(&[format!("{start}{path}")])?);
            }
        }
    }
    let own_output = Value::from(folder.join(DEFAULT_OUTPUT).to_string_lossy().as_ref());
    let mut in_recipe = None;
    match output_of(&finder, launch).map(|(name, home)| (name, home, &finder.script)) {
        Some((name, Home::Recipe(key), _)) => {
            let old = file_of(launch, Role::Recipe).and_then(|(_, recipe)| recipe.get(name).cloned());
            let old = old.as_ref().and_then(Value::as_text).filter(|old| !old.is_empty());
            let inside = old.map(|old| format!("{}/{id}", old.trim_end_matches('/')).into());
            in_recipe = Some(Edit::Set(key, inside.unwrap_or(own_output)));
        }
        Some((name, Home::Flag(at), Some(script))) => {
            let words = &script.command().words;
            let label =
                |name| if let Home::Flag(at) = finder.home(name) { value_at(words, at) } else { None };
            let labels = LABELS.map(label);
            let end = value_at(words, at)
                .and_then(|value| script.end_of(value, |other| labels.contains(&Some(other))));
            let end = end.ok_or_else(|| script.refusal(name))?;
            in_script.push(TextEdit { span: end..end, replacement: format!("/{id}") });
        }
        Some((name, ..)) => {
            if let Slot::Flag(flag) = finder.argument(name)? {
                in_script.push(flag.edit(&own_output)?);
            }
        }
        None => {}
    }

    let copy = |(at, (source, path)): (usize, (&&Arc<Source>, &PathBuf))| {
        let mut copy = if at == 0 && finder.script.is_some() {
            let mut edited = files.clone();
            edited.edit_script(in_script.clone());
            with_original_folder(&edited.entry)?
        } else {
            let content = source.load().map(|document| document.config).unwrap_or_default();
            let names = named().flat_map(|(other, path)| {
                keys_naming(&content, other)
                    .into_iter()
                    .map(move |(key, _)| Edit::Set(key, path.as_ref().into()))
            });
            let is_recipe =
                file_of(launch, Role::Recipe).is_some_and(|(recipe, _)| recipe.path == source.path);
            let edits: Vec<_> = names.chain(in_recipe.clone().filter(|_| is_recipe)).collect();
            if edits.is_empty() { Source::clone(source) } else { with_edits(source, &edits)? }
        };
        copy.path.clone_from(path);
        Ok(copy)
    };
    sources.iter().zip(&paths).enumerate().map(copy).collect()
}

/// The script, reading the original's path wherever it looks for its own folder. Its other files are still there.
fn with_original_folder(script: &Source) -> Result<Source> {
    let is_code = |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let seeks_folder = |line: &str| {
        ["dirname", "readlink", "realpath", "%/", "BASH_SOURCE", "=$0", "=\"$0"]
            .iter()
            .any(|word| line.contains(word))
    };
    let renamed = |line: &str| match is_code(line) && seeks_folder(line) {
        true => (line.replace("$0", &format!("${{{ORIGINAL}}}")).replace("${0", &format!("${{{ORIGINAL}")))
            .replace("BASH_SOURCE", ORIGINAL),
        false => line.to_owned(),
    };
    let mut lines: Vec<_> = script.text.split_inclusive('\n').map(renamed).collect();
    if lines.concat() != script.text {
        // Slurm reads its options only up to the first command.
        let first = lines.iter().position(|line| is_code(line)).unwrap_or(0);
        lines.insert(first, format!("{ORIGINAL}={}\n", quote::word(&output::absolute_text(&script.path)?)?));
    }
    Ok(script.with_text(lines.concat()))
}
