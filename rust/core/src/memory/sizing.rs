//! Completes what the caller says of the model with what a launch states.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::budget::{Budget, Judgement};
use super::keywords::Keywords;
use super::options::WorkloadOptions;
use super::workload::Workload;
use crate::error::{Error, Result};
use crate::finding::Known;
use crate::launch::{ConfigOrFile, Launch, LaunchOptions};
use crate::system::hub;
use crate::text::{brief, listing};
use crate::training::{Subject, Training};
use crate::typed::from_map;
use crate::value::{Map, Value};

/// The workloads that a budget remembers. A sweep over lengths may ask for any number.
const MOST_REMEMBERED: usize = 256;

/// A model and the keywords of a [`Workload`], as far as the caller gives them.
#[derive(Clone, Debug, Default)]
pub struct Sizing {
    pub model: Option<ConfigOrFile>,
    pub options: Map,
}

/// What the launch leaves for the caller to give: each keyword, with the reason.
#[derive(Debug, Default)]
pub(super) struct Missing(Vec<(&'static str, String)>);

impl Missing {
    pub fn add(&mut self, keyword: &'static str, reason: impl Into<String>) {
        self.0.push((keyword, reason.into()));
    }

    /// The value, or else a note of why there is none.
    pub fn need<T: Clone>(
        &mut self,
        keyword: &'static str,
        what: &str,
        known: Option<&Known<T>>,
    ) -> Option<T> {
        match known {
            Some(Known::Is(value, _)) => return Some(value.clone()),
            Some(Known::Unknown(reason)) => self.add(keyword, format!("{what} is not known, since {reason}")),
            Some(Known::Bad) => self.add(keyword, format!("{what} is not valid")),
            None => self.add(keyword, format!("{what} is not stated")),
        }
        None
    }

    /// Asks for everything at once.
    pub fn refuse(&self) -> Result<()> {
        let Some((first, _)) = self.0.first() else { return Ok(()) };
        let reasons: Vec<_> = self.0.iter().map(|(_, reason)| reason.as_str()).collect();
        let flags = self.0.iter().map(|(keyword, _)| format!("--{}", keyword.replace('_', "-")));
        let key = if self.0.len() == 1 { first } else { "" };
        Err(Error::config(key, format!("{}; give {}", reasons.join("; "), listing(flags, "and"))))
    }
}

impl Sizing {
    /// Refuses a bad keyword, whether or not a launch ever completes the others.
    pub fn new(model: Option<ConfigOrFile>, options: &Map) -> Result<Self> {
        Keywords::new(&from_map::<WorkloadOptions>(options)?)?;
        Ok(Self { model, options: options.clone() })
    }

    pub fn given(&self, keyword: &str) -> Option<&Value> {
        self.options.get(keyword).filter(|value| !value.is_null())
    }

    fn has_model(&self) -> bool {
        self.model.is_some() || self.given("parameters").is_some()
    }

    /// Whether it needs no launch.
    pub fn is_complete(&self) -> bool {
        self.has_model() && self.given("seq_len").is_some()
    }

    pub fn workload(&self) -> Result<Workload> {
        match &self.model {
            Some(ConfigOrFile::File(path)) => Workload::from_file(path, &self.options),
            Some(ConfigOrFile::Config(model)) => Workload::new(model, &self.options),
            None => Workload::new(&Map::default(), &self.options),
        }
    }

    /// With the launch's model, length and attention wherever the caller gives none.
    pub(super) fn completed(
        &self,
        subject: &Subject,
        launch: &Launch,
        options: &LaunchOptions,
        missing: &mut Missing,
    ) -> Self {
        let mut whole = self.clone();
        if !self.has_model()
            && let Some(name) = missing.need("model", "the model", subject.model.as_ref())
        {
            whole.model =
                find_model(&name, subject.revision.as_deref(), launch, options).map(ConfigOrFile::File);
            if whole.model.is_none() {
                let nowhere = "is neither a folder with a config.json nor in the Hugging Face cache";
                missing.add("model", format!("the model {} {nowhere}", brief(&name)));
            }
        }
        if self.given("seq_len").is_none() {
            let length = missing.need("seq_len", "the length of a sample", subject.seq_len.as_ref());
            whole.options = whole.options.with("seq_len", length.map(Value::Int));
        }
        if self.given("attention").is_none() && subject.attention.is_some() {
            let kind = missing.need("attention", "the attention", subject.attention.as_ref());
            whole.options = whole.options.with("attention", kind.map(Value::from));
        }
        whole
    }
}

/// The `config.json` of a model that a launch names: in a folder, or else in the cache, as Transformers looks for it.
fn find_model(
    name: &str,
    revision: Option<&str>,
    launch: &Launch,
    options: &LaunchOptions,
) -> Option<PathBuf> {
    let system = &*options.system;
    let command = launch.invocation.as_ref().map(|invocation| &invocation.command);
    // A lone recipe does not say where it is started, so that may be its own folder or any above.
    let recipe = launch.files.first().filter(|_| command.is_none() && options.cwd.is_none());
    let above = recipe.into_iter().flat_map(|file| file.source.path.ancestors().skip(1));
    let start = command.and_then(|command| command.cwd.as_deref()).or(options.cwd.as_deref());
    let local = std::iter::once(start.unwrap_or(Path::new(""))).chain(above).find_map(|folder| {
        let path = folder.join(name);
        let is_config =
            |path: &PathBuf| path.extension().is_some_and(|ending| ending == "json") && system.is_file(path);
        [path.join("config.json"), path].into_iter().find(is_config)
    });
    let exported = |variable: &str| match command {
        Some(command) => command.exported(variable)?.known().map(str::to_owned),
        None => options.env.iter().rfind(|(name, _)| name == variable).map(|(_, value)| value.clone()),
    };
    local.or_else(|| hub::cached_config(system, name, revision.unwrap_or("main"), &exported))
}

/// A GPU that runs must fit. Each launch supplies what the caller does not say of its model. Clones share their work.
#[derive(Clone, Debug)]
pub struct LaunchBudget {
    sizing: Arc<Sizing>,
    gpu_memory: u64,
    /// For a config without a launch, if the caller says enough.
    alone: Option<Budget>,
    remembered: Arc<Mutex<Vec<(Stated, Budget)>>>,
}

/// All that a launch adds to a workload: the model's name, its revision, the folder, the length and the attention.
type Stated = (Option<String>, Option<String>, Option<PathBuf>, Option<i64>, Option<Option<String>>);

impl LaunchBudget {
    pub fn new(mut sizing: Sizing, gpu_memory: u64) -> Result<Self> {
        let alone = sizing.is_complete().then(|| sizing.workload()).transpose()?;
        // A file is read once, so that a budget means the same for as long as it lives.
        if let Some(ConfigOrFile::File(path)) = &sizing.model {
            let read = alone
                .as_ref()
                .map_or_else(|| crate::system::load(path), |workload| Ok(workload.model().clone()));
            sizing.model = Some(ConfigOrFile::Config(read?));
        }
        let alone = alone.map(|workload| Budget::new(workload, gpu_memory));
        Ok(Self { sizing: Arc::new(sizing), gpu_memory, alone, remembered: Arc::default() })
    }

    pub fn sizing(&self) -> &Sizing {
        &self.sizing
    }

    pub fn gpu_memory(&self) -> u64 {
        self.gpu_memory
    }

    /// The budget for a config without a launch. `None` if the model or the length is left to a launch.
    pub fn alone(&self) -> Option<&Budget> {
        self.alone.as_ref()
    }

    /// Whether a launch fits the GPU, or why it has no estimate.
    pub fn judge(&self, launch: &Launch, options: &LaunchOptions) -> Result<Judgement> {
        let budget = self.of(launch, options)?;
        budget.judge(&Training::of(launch, budget.workload().script())?)
    }

    /// The budget with what this launch states.
    pub fn of(&self, launch: &Launch, options: &LaunchOptions) -> Result<Budget> {
        let subject = Subject::of(launch);
        if let Some(alone) = self.alone().filter(|_| subject.attention.is_none()) {
            return Ok(alone.clone());
        }
        let folder = launch.invocation.as_ref().and_then(|invocation| invocation.command.cwd.clone());
        let stated = (
            subject.model.as_ref().and_then(Known::value).cloned(),
            subject.revision.clone(),
            folder.or_else(|| {
                Some(options.cwd.as_ref().or(launch.files.first().map(|file| &file.source.path))?.clone())
            }),
            subject.seq_len.as_ref().and_then(Known::value).copied(),
            subject.attention.as_ref().map(|kind| kind.value().cloned()),
        );
        let remembered = || self.remembered.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, budget)) = remembered().iter().find(|(other, _)| *other == stated) {
            return Ok(budget.clone());
        }
        let mut missing = Missing::default();
        let whole = self.sizing.completed(&subject, launch, options, &mut missing);
        missing.refuse()?;
        let budget = Budget::new(whole.workload()?, self.gpu_memory);
        let mut remembered = remembered();
        remembered.truncate(MOST_REMEMBERED - 1);
        remembered.insert(0, (stated, budget.clone()));
        Ok(budget)
    }
}
