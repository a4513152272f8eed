//! The `versions` option: where releases come from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::pins::{Allowed, Pin};
use super::project::{Folders, Listed};
use super::{Basis, Chosen, REPORTED, environment};
use crate::error::{Error, Result};
use crate::finding::{Holder, Origin, Unchecked};
use crate::launch::LaunchOptions;
use crate::libraries::deepspeed::DEEPSPEED;
use crate::requirements::{Wanted, package_name};
use crate::schema::{Library, Release, Version};
use crate::system::System;
use crate::text::{brief, closest};
use crate::value::{Map, Value};

const OPTION: &str = "versions";

#[derive(Clone, Debug, Default)]
enum Given {
    /// The installed releases, and for a script or a recipe the project's where none is installed.
    #[default]
    Nothing,
    Installed,
    Project,
    Listed(Arc<Listed>),
}

#[derive(Clone, Debug, Default)]
pub struct Versions {
    given: Given,
    /// Where the search for the project's files starts. For a config in memory, that is the job's folder.
    folder: Option<PathBuf>,
    is_for_script_or_recipe: bool,
    /// That folder is the program's, and the search will not move again.
    is_at_program: bool,
    /// Options that outlive a run hold none, so that the next run sees what has been edited since.
    read: Option<Arc<Folders>>,
    /// A release that is being tried in place of the newest allowed.
    tried: Option<Release>,
}

impl Versions {
    /// `"installed"`, `"project"`, a path, requirements between commas, or a map from package to version or range.
    /// A relative path starts at `folder`.
    pub fn of_value(value: &Value, folder: &Path, system: &dyn System) -> Result<Self> {
        match (value.as_text(), value.as_map()) {
            (Some("installed"), _) => Ok(Self::from(Given::Installed)),
            (Some("project"), _) => Ok(Self::from(Given::Project)),
            (Some(text), _) if text.contains(['=', '<', '>']) && !text.contains('/') => Self::of_list(text),
            (Some(path), _) => Self::of_path(&folder.join(path), system),
            (_, Some(map)) => Self::of_map(map),
            _ => Err(Error::config(
                OPTION,
                format!("must be \"installed\", \"project\", a path or a mapping, not {value}"),
            )),
        }
    }

    /// As [`Versions::of_value`], where a bare version is DeepSpeed's.
    pub fn of_upgrade(value: &Value, folder: &Path, system: &dyn System) -> Result<Self> {
        let is_source = |text: &&str| {
            matches!(*text, "installed" | "project")
                || text.contains(['=', '<', '>', '/'])
                || Version::parse(text).is_none()
                    && (text.contains('.') || system.is_folder(&folder.join(text)))
        };
        match value.as_text().filter(|text| !is_source(text)) {
            Some(text) => {
                DEEPSPEED.release(text).and_then(|_| Self::of_entries(vec![(DEEPSPEED.package, text.into())]))
            }
            None => Self::of_value(value, folder, system),
        }
    }

    /// The release of a library, if these versions say anything of it. Of a range it is the newest.
    pub fn stated(&self, library: &'static Library, options: &LaunchOptions) -> Option<Release> {
        Some(self.choose(library, options))
            .filter(|chosen| chosen.basis != Basis::Newest)
            .map(|chosen| chosen.release)
    }

    /// A requirements, lock or environment file, or a Python environment or its interpreter.
    pub fn of_path(path: &Path, system: &dyn System) -> Result<Self> {
        let refuse = |cause: &str| Err(Error::config(OPTION, format!("\"{}\" {cause}", path.display())));
        let is_interpreter =
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("python"))
                && path.parent().is_some_and(|folder| folder.ends_with("bin") || folder.ends_with("Scripts"));
        let folder = if is_interpreter { path.ancestors().nth(2).unwrap_or(path) } else { path };
        if is_interpreter || system.is_folder(folder) {
            let pins = environment::pins(folder, system);
            return if pins.is_empty() {
                refuse("is not a Python environment: it holds no package")
            } else {
                Ok(Self::of_pins(pins))
            };
        }
        if !system.is_file(path) {
            return refuse("is no file or folder; give one, or \"installed\", \"project\" or NAME==VERSION");
        }
        let listed = Listed::in_file(path, system)?;
        match listed.unread.first().filter(|_| listed.pins.is_empty()) {
            Some(unread) => refuse(&format!("names no package: could not read {unread}")),
            None => Ok(Self::from(Given::Listed(Arc::new(listed)))),
        }
    }

    /// Reads `transformers>=4.40,<5,deepspeed==0.15.4`, where a name starts the next package.
    fn of_list(text: &str) -> Result<Self> {
        let mut entries: Vec<(&str, String)> = Vec::new();
        for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
            let (name, bounds) = part.split_at(part.find(['=', '<', '>', '!', '~']).unwrap_or(part.len()));
            match entries.last_mut() {
                Some((_, earlier)) if name.is_empty() => *earlier += &format!(",{bounds}"),
                _ => entries.push((name.trim(), bounds.to_owned())),
            }
        }
        Self::of_entries(entries)
    }

    fn of_map(map: &Map) -> Result<Self> {
        let entries = map.iter().map(|(name, value)| match value.as_text() {
            Some(text) => Ok((name.as_str(), text.to_owned())),
            // As a number, 4.40 could not be told from 4.4.
            None => Err(refusal(name, format!("must be a version or a range in quotes, not {value}"))),
        });
        Self::of_entries(entries.collect::<Result<_>>()?)
    }

    fn of_entries(entries: Vec<(&str, String)>) -> Result<Self> {
        let packages: Vec<_> = entries.iter().map(|(name, _)| package_name(name)).collect();
        let pin = |((name, text), package): (&(&str, String), &String)| {
            // Any package may be listed, as `pip freeze` does. Only a long name is surely misspelt when another is near.
            let absent = REPORTED
                .into_iter()
                .filter(|known| known.len() > 8 && !packages.iter().any(|each| each.contains(known)));
            if let Some(meant) =
                closest(package, absent).filter(|meant| meant.len().abs_diff(package.len()) < 2)
            {
                return Err(refusal(name, format!("trainconf knows no such package; did you mean {meant}?")));
            }
            let wanted = Wanted::of_version_or_range(text).filter(|wanted| match wanted {
                Wanted::Exact(version) => {
                    Version::parse(version).is_some() || !REPORTED.contains(&package.as_str())
                }
                Wanted::Range(range) => {
                    range.is_any() || range.edges().into_iter().any(|edge| range.allows(edge))
                }
                Wanted::Source => true,
            });
            match wanted.filter(|_| !package.is_empty()) {
                Some(wanted) => Ok(Pin { package: package.clone(), wanted, origin: Origin::caller(OPTION) }),
                None => Err(refusal(
                    name,
                    format!(
                        "\"{}\" allows no release; write a version such as \"4.57.1\" or a range such as \">=4.40,<5\" after a package's name",
                        brief(text)
                    ),
                )),
            }
        };
        entries.iter().zip(&packages).map(pin).collect::<Result<_>>().map(Self::of_pins)
    }

    /// Nothing is known of any library, whatever is installed.
    pub fn none() -> Self {
        Self::of_pins(Vec::new())
    }

    fn of_pins(pins: Vec<Pin>) -> Self {
        let mut listed = Listed::default();
        listed.pins = pins;
        Self::from(Given::Listed(Arc::new(listed)))
    }

    fn from(given: Given) -> Self {
        Self { given, ..Self::default() }
    }

    /// These versions for one run over many files. Its clones read each folder once between them.
    pub fn for_one_run(mut self) -> Self {
        self.read.get_or_insert_default();
        self
    }

    /// These versions, as a part of the same run as others.
    pub fn in_run_of(self, other: &Self) -> Self {
        Self { read: other.read.clone(), ..self }
    }

    pub(super) fn around(&self, file: &Path, is_for_script_or_recipe: bool) -> Self {
        Self { folder: file.parent().map(Path::to_owned), is_for_script_or_recipe, ..self.clone() }
            .for_one_run()
    }

    /// None if the program's folder changes nothing.
    pub(super) fn around_program(&self, file: &Path) -> Option<Self> {
        let moves = self.reads_project() && !self.is_at_program && self.folder.as_deref() != file.parent();
        moves.then(|| Self { is_at_program: true, ..self.around(file, true) })
    }

    pub(super) fn trying(&self, release: Release) -> Self {
        Self { tried: Some(release), ..self.clone() }
    }

    pub(super) fn starts_with_installed(&self) -> bool {
        matches!(self.given, Given::Nothing | Given::Installed)
    }

    pub(crate) fn is_default_for_lone_config(&self) -> bool {
        matches!(self.given, Given::Nothing) && !self.is_for_script_or_recipe
    }

    pub(super) fn is_for_script_or_recipe(&self) -> bool {
        self.is_for_script_or_recipe
    }

    fn reads_project(&self) -> bool {
        matches!((&self.given, self.is_for_script_or_recipe), (Given::Project, _) | (Given::Nothing, true))
    }

    pub(super) fn choose(&self, library: &'static Library, options: &LaunchOptions) -> Chosen {
        let (allowed, basis, origin) = self.allowed(library.package, options);
        self.or_tried(Chosen::among(library, allowed, basis, origin))
    }

    /// None if what a framework wants of the library adds nothing to its pins, or contradicts them.
    pub(super) fn choose_within(
        &self,
        library: &'static Library,
        wanted: Wanted,
        framework: &'static Library,
        options: &LaunchOptions,
    ) -> Option<Chosen> {
        let of_framework = Some(Origin::new(Holder::Library(framework.title), framework.title));
        let mut known = self.allowed(library.package, options);
        // An environment without the framework is not the one that trains, so what it has installed says nothing.
        let is_elsewhere =
            matches!(self.given, Given::Nothing) && options.system.installed(framework.package).is_none();
        if known.1 == Basis::Installed && is_elsewhere {
            known = Self { given: Given::Project, ..self.clone() }.allowed(library.package, options);
            if matches!(known.0, Allowed::OneOf(_)) {
                return Some(self.or_tried(Chosen::among(library, known.0, known.1, known.2)));
            }
        }
        let (allowed, origin) = match (known, wanted) {
            ((Allowed::Any, ..), Wanted::Exact(release)) => (Allowed::OneOf(vec![release]), of_framework),
            ((Allowed::Any, ..), Wanted::Range(range)) => (Allowed::Within(vec![range]), of_framework),
            ((Allowed::Within(ranges), _, origin), Wanted::Range(range)) if !ranges.contains(&range) => {
                (Allowed::Within([ranges, vec![range]].concat()), origin)
            }
            _ => return None,
        };
        (!allowed.versions(library).is_empty())
            .then(|| self.or_tried(Chosen::among(library, allowed, Basis::Pinned, origin)))
    }

    fn or_tried(&self, mut chosen: Chosen) -> Chosen {
        let library = chosen.library();
        if let Some(tried) = self.tried.filter(|tried| tried.schema.library.package == library.package) {
            chosen.release = library.nearest(tried.asked);
        }
        chosen
    }

    pub(super) fn allowed(&self, package: &str, options: &LaunchOptions) -> (Allowed, Basis, Option<Origin>) {
        let installed = self.starts_with_installed().then(|| options.system.installed(package)).flatten();
        if let Some(version) = installed.filter(|text| Version::parse(text).is_some()) {
            return (Allowed::OneOf(vec![version]), Basis::Installed, None);
        }
        let levels = self.levels(options);
        let (allowed, origin) = Allowed::by(package, levels.iter().map(|level| level.pins.as_slice()));
        let basis = if matches!(allowed, Allowed::Any) { Basis::Newest } else { Basis::Pinned };
        (allowed, basis, origin)
    }

    /// Where a package is first listed, even if that is without bounds.
    pub(super) fn first_pin(&self, package: &str, options: &LaunchOptions) -> Option<Origin> {
        let levels = self.levels(options);
        let mut pins = levels.iter().flat_map(|level| &level.pins);
        pins.find(|pin| pin.package == package).map(|pin| pin.origin.clone())
    }

    /// These versions, with only the installed releases or only the project's where the caller named no source.
    pub(super) fn of_one_source(&self, is_installed: bool) -> Self {
        match (&self.given, is_installed) {
            (Given::Nothing, true) => Self { given: Given::Installed, ..self.clone() },
            (Given::Nothing, false) => Self { given: Given::Project, ..self.clone() },
            _ => self.clone(),
        }
    }

    pub(super) fn unread(&self, options: &LaunchOptions) -> Vec<Unchecked> {
        self.levels(options).iter().flat_map(|level| level.unread.clone()).collect()
    }

    /// The pins that count, those nearest to the program first.
    fn levels(&self, options: &LaunchOptions) -> Vec<Arc<Listed>> {
        match &self.given {
            Given::Listed(listed) => vec![Arc::clone(listed)],
            _ if self.reads_project() => {
                let cwd = options.cwd.as_deref();
                let folder = self.folder.as_deref().or(cwd).unwrap_or(Path::new(""));
                self.read.clone().unwrap_or_default().upward_from(folder, cwd, &*options.system)
            }
            _ => Vec::new(),
        }
    }
}

fn refusal(package: &str, cause: String) -> Error {
    Error::config(format!("{OPTION}.{}", brief(package)).trim_end_matches('.'), cause)
}
