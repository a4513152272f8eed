//! What a program declares of its own command line.

use crate::finding::Reason;
use crate::value::{Map, Value};

/// The facts of one program. The docstring of python/trainconf/_program lists them.
#[derive(Clone, Debug)]
pub struct Declared(pub Map);

impl Declared {
    /// A program of which nothing is known.
    pub fn unread(reason: impl ToString) -> Self {
        Self(crate::map! {"open_because" => reason.to_string()})
    }

    fn is_on(&self, fact: &str) -> bool {
        self.0.get(fact).is_some_and(Value::is_truthy)
    }

    fn list(&self, fact: &str) -> &[Value] {
        self.0.get(fact).and_then(Value::as_list).unwrap_or_default()
    }

    fn texts(&self, fact: &str) -> impl Iterator<Item = &str> {
        self.list(fact).iter().filter_map(Value::as_text)
    }

    pub fn is_found(&self) -> bool {
        self.is_on("found")
    }

    /// Why it may have more flags than it is seen to have.
    pub fn open_because(&self) -> Option<Reason> {
        self.0.get("open_because")?.as_text().map(Reason::from)
    }

    pub fn allows_abbreviation(&self) -> bool {
        self.0.get("allow_abbrev").is_none_or(Value::is_truthy)
    }

    /// Whether words that its parser does not know are dropped, and not refused.
    pub fn ignores_unknown(&self) -> bool {
        self.is_on("ignores_unknown")
    }

    /// Whether keys of a settings file that its parser does not know may be dropped.
    pub fn ignores_unknown_keys(&self) -> bool {
        self.is_on("ignores_unknown_keys")
    }

    /// Whether it takes a file of settings as its `only_argument`, as its `first_argument` or after `--config`.
    pub fn reads_file_as(&self, way: &str) -> bool {
        self.texts("reads_config_file").any(|other| other == way)
    }

    /// Whether it would take this first word for a file of settings.
    pub fn is_settings_file(&self, word: &str) -> bool {
        self.texts("config_file_suffixes").any(|suffix| word.ends_with(suffix))
    }

    /// Whose flags it takes beside its own, such as `trl.SFTConfig`.
    pub fn library_classes(&self) -> impl Iterator<Item = &str> {
        self.texts("library_classes")
    }

    pub fn options(&self) -> impl Iterator<Item = &Map> {
        self.list("options").iter().filter_map(Value::as_map)
    }

    /// The arguments that it overwrites after parsing.
    pub fn assigned(&self) -> impl Iterator<Item = &str> {
        self.texts("assigned")
    }

    /// Whether it may overwrite others as well.
    pub fn assigns_unknown(&self) -> bool {
        self.is_on("assigns_unknown")
    }

    /// Whether it reads the argument that names its DeepSpeed config, and so may change that config.
    pub fn opens_deepspeed_config(&self) -> bool {
        self.is_on("opens_deepspeed_config")
    }

    pub fn trains_with(&self, package: &str) -> bool {
        self.texts("trains_with").any(|other| other == package)
    }

    /// Its calls that choose a trainer of TRL, load a model by an auto class or add adapters, on any branch.
    pub fn library_calls(&self) -> impl Iterator<Item = &str> {
        self.texts("library_calls")
    }

    pub fn always_trains(&self) -> bool {
        self.0.get("calls_train").and_then(Value::as_text) == Some("unconditional")
    }

    /// Whether `do_train` alone decides that it trains.
    pub fn trains_on_request(&self) -> bool {
        self.0.get("calls_train").and_then(Value::as_text) == Some("do_train")
    }
}
