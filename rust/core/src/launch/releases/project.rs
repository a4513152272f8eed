//! The pins in a project's own files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};

use super::pins::{Pin, exclude_each_other};
use crate::error::{Error, Result};
use crate::finding::{Origin, Place, Unchecked};
use crate::libraries::conflicts::Package;
use crate::path::KeyPath;
use crate::requirements::{Requirement, Requirements};
use crate::source::Source;
use crate::system::{self, System};
use crate::text::brief;

const FIXED_NAMES: [&str; 11] = [
    "uv.lock",
    "poetry.lock",
    "pdm.lock",
    "pylock.toml",
    "Pipfile.lock",
    "conda-lock.yml",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "environment.yml",
    "environment.yaml",
];

/// A group or a file with one of these in its name is for training, as in `train` or `requirements-deepspeed.txt`.
const TRAINING_STEMS: [&str; 5] = ["train", "finetun", "deepspeed", "sft", "torch"];

/// A group or a file whose name has no other words than these is for everyone, as in `install_requires`.
const PLAIN_WORDS: [&str; 18] = [
    "install",
    "requires",
    "require",
    "required",
    "requirements",
    "reqs",
    "deps",
    "dependencies",
    "packages",
    "pkgs",
    "base",
    "core",
    "main",
    "common",
    "default",
    "lock",
    "gpu",
    "cuda",
];

/// A file with one of these in its name is not for training, even if it is the folder's only one.
const OTHER_STEMS: [&str; 8] = ["dev", "test", "doc", "lint", "demo", "eval", "infer", "serv"];

/// So many folders are searched where neither a repository's root nor the job's folder lies above.
const FOLDERS_WITHOUT_ROOT: usize = 4;

/// The files that one file may bring in with `-r` and `-c`.
const INCLUDED_FILES: usize = 200;

/// The faulty lines of one file that a report lists.
const FAULTY_LINES: usize = 5;

/// What the files of one folder say, or one file with those that it includes.
#[derive(Debug, Default)]
pub(super) struct Listed {
    pub pins: Vec<Pin>,
    pub unread: Vec<Unchecked>,
    /// The first pin of a training library that is malformed, or that contradicts another of its file.
    malformed: Option<Error>,
    is_repository_root: bool,
}

/// The folders that have been read in one run.
#[derive(Debug, Default)]
pub(super) struct Folders {
    listed: Mutex<HashMap<PathBuf, Arc<Listed>>>,
    /// The answers of [`Folders::upward_from`], which a launch asks once for each library.
    levels: Mutex<HashMap<Start, Vec<Arc<Listed>>>>,
}

/// A folder and the job's own, as they are spelt.
type Start = (OsString, Option<OsString>);

impl Folders {
    /// What a folder says, and each above it up to the repository's root.
    pub fn upward_from(&self, folder: &Path, cwd: Option<&Path>, system: &dyn System) -> Vec<Arc<Listed>> {
        let start = (folder.into(), cwd.map(OsString::from));
        let known = || self.levels.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(levels) = known().get(&start) {
            return levels.clone();
        }
        let levels = self.climb(folder, cwd, system);
        known().insert(start, levels.clone());
        levels
    }

    fn climb(&self, folder: &Path, cwd: Option<&Path>, system: &dyn System) -> Vec<Arc<Listed>> {
        let start = system::normalised(folder);
        let mut levels = Vec::new();
        for folder in start.ancestors() {
            let listed = self.read(folder, system);
            let is_root = listed.is_repository_root;
            levels.push(listed);
            if is_root {
                return levels;
            }
        }
        let cwd = system::normalised(cwd.unwrap_or(Path::new("")));
        let to_cwd = start.ancestors().position(|folder| folder == cwd).map_or(0, |at| at + 1);
        levels.truncate(to_cwd.max(FOLDERS_WITHOUT_ROOT));
        levels
    }

    fn read(&self, folder: &Path, system: &dyn System) -> Arc<Listed> {
        let known = || self.listed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(listed) = known().get(folder) {
            return Arc::clone(listed);
        }
        // Other threads need not wait while the files are read.
        let listed = Arc::new(Listed::in_folder(folder, system));
        Arc::clone(known().entry(folder.to_owned()).or_insert(listed))
    }
}

impl Listed {
    fn in_folder(folder: &Path, system: &dyn System) -> Self {
        let names = system.names_in(folder);
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        let counts = |name: &&String| match name
            .strip_prefix("requirements")
            .and_then(|rest| rest.strip_suffix(".txt"))
        {
            Some(variant) if is_for_training(variant) => true,
            Some(variant) => {
                !has("requirements.txt") && !OTHER_STEMS.iter().any(|stem| variant.contains(stem))
            }
            None => FIXED_NAMES.contains(&name.as_str()),
        };
        // Reports name a file from the current folder where they can.
        let shown = folder.strip_prefix(system::normalised(Path::new(""))).unwrap_or(folder);
        let (mut listed, mut seen) =
            (Self { is_repository_root: has(".git"), ..Self::default() }, HashSet::default());
        let subfolder =
            if has("requirements") { system.names_in(&folder.join("requirements")) } else { Vec::new() };
        let nested = subfolder.iter().filter(|name| name.strip_suffix(".txt").is_some_and(is_for_training));
        let files = (names.iter().filter(counts).map(|name| shown.join(name)))
            .chain(nested.map(|name| shown.join("requirements").join(name)));
        for file in files.filter(|file| system.is_file(file)) {
            if let Err(error) = listed.add_file(&file, &mut seen, system) {
                listed.could_not_read(file.display().to_string(), error.to_string());
            }
        }
        listed
    }

    /// A file that the caller names. Unlike one that is merely found, it must be readable, and so must its pins of
    /// the training libraries.
    pub fn in_file(file: &Path, system: &dyn System) -> Result<Self> {
        let mut listed = Self::default();
        listed.add_file(file, &mut HashSet::default(), system)?;
        listed.malformed.take().map_or(Ok(listed), Err)
    }

    fn add_file(&mut self, file: &Path, seen: &mut HashSet<PathBuf>, system: &dyn System) -> Result<()> {
        if !seen.insert(system::normalised(file)) {
            return Ok(());
        }
        let source = system.read(file)?;
        let Requirements { listed, included, unread } = Requirements::of(&source)?;
        if let Some((start, cause)) = contradiction(&source, &listed) {
            self.malformed.get_or_insert_with(|| source.error_at(start, &KeyPath::root(), &cause));
            self.could_not_read(line_of(&source, start), cause);
        }
        for each in listed.into_iter().filter(|each| each.group.as_deref().is_none_or(is_for_training)) {
            let origin =
                Origin::in_script(Place { source: Arc::clone(&source), span: each.span }, &each.package);
            self.pins.push(Pin { package: each.package, wanted: each.wanted, origin });
        }
        for (at, (package, span)) in unread.into_iter().enumerate() {
            let written = &source.text[span.clone()];
            // pip fills in variables of the environment, which are not known here.
            if self.malformed.is_none() && Package::named(&package).is_some() && !written.contains("${") {
                let cause = format!(
                    "{} is not a requirement that can be read; write a version such as {package}==1.2.3, or a range",
                    brief(written)
                );
                self.malformed = Some(source.error_at(span.start, &KeyPath::root(), &cause));
            }
            if at < FAULTY_LINES {
                self.could_not_read(
                    line_of(&source, span.start),
                    "that line is not a requirement".to_owned(),
                );
            }
        }
        for (name, span) in included {
            let other = file.with_file_name(&name);
            let cause = if seen.len() > INCLUDED_FILES {
                Some(format!("more than {INCLUDED_FILES} files are included"))
            } else if system.is_file(&other) {
                self.add_file(&other, seen, system).err().map(|error| error.to_string())
            } else {
                Some("the file that it names is not there".to_owned())
            };
            if let Some(cause) = cause {
                self.could_not_read(line_of(&source, span.start), cause);
            }
        }
        Ok(())
    }

    fn could_not_read(&mut self, place: String, cause: String) {
        self.unread.push(Unchecked::new(format!("the releases in {place}"), cause));
    }
}

/// Where a file of pip's asks for a training library a second time, and no release meets both lines.
fn contradiction(source: &Source, listed: &[Requirement]) -> Option<(usize, String)> {
    source.path.extension().filter(|ending| *ending == "txt")?;
    let written = |each: &Requirement| &source.text[each.span.clone()];
    let mut first = HashMap::default();
    // Lines with a marker may be meant for different machines.
    let counts =
        |each: &&Requirement| Package::named(&each.package).is_some() && !written(each).contains(';');
    listed.iter().filter(counts).find_map(|each| {
        let earlier = *first.entry(&each.package).or_insert(each);
        (!std::ptr::eq(earlier, each) && exclude_each_other(&earlier.wanted, &each.wanted)).then(|| {
            let (line, _) = source.position(earlier.span.start);
            let (this, that) = (brief(written(each)), brief(written(earlier)));
            (each.span.start, format!("{this} contradicts {that} in line {line}, so pip installs neither"))
        })
    })
}

fn line_of(source: &Source, offset: usize) -> String {
    format!("line {} of {}", source.position(offset).0, source.path.display())
}

/// Whether someone who trains would install an extra, a dependency group or a variant of requirements.txt.
fn is_for_training(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    TRAINING_STEMS.iter().any(|stem| name.contains(stem)) || words.all(|word| PLAIN_WORDS.contains(&word))
}
