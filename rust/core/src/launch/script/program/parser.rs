//! The parser of a program: the flags of the libraries' classes, with its own laid over them.

use std::borrow::Cow;

use crate::finding::Reason;
use crate::launch::{LaunchOptions, Releases};
use crate::libraries::argparse::{Declared, Flag, FlagType, Parser, Takes};
use crate::libraries::transformers::{TRANSFORMERS, changes};
use crate::libraries::trl::{self, TRL};
use crate::map;
use crate::schema::{Key, Schema};
use crate::text::brief;
use crate::value::{Map, Text, Value};

#[derive(Clone, Debug)]
pub struct ProgramParser {
    pub parser: Parser,
    /// Why the program may have more flags than these.
    pub open_because: Option<Reason>,
    /// The flags include those of `TrainingArguments`.
    pub has_trainer_class: bool,
    pub trl_classes: Vec<trl::Class>,
    /// Who declares each flag, in the order of the parser's.
    suppliers: Vec<Supplier>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supplier {
    Program,
    Library(&'static str),
    /// The program is not seen to have the flag, and it is read as the Trainer's of that name.
    Guess,
}

impl ProgramParser {
    pub(super) fn of(declared: &Declared, releases: &mut Releases, options: &LaunchOptions) -> Self {
        let mut built = Self {
            parser: Parser { flags: Vec::new(), allows_abbreviation: false, stops_at_program: false },
            open_because: declared.open_because(),
            has_trainer_class: false,
            trl_classes: Vec::new(),
            suppliers: Vec::new(),
        };
        declared.library_classes().for_each(|class| built.add_class(class, releases, options));
        declared.options().for_each(|option| built.add_option(option, releases, options));
        built.add_plain("help", &["-h", "--help"], "nothing");
        if declared.reads_file_as("--config") {
            built.add_plain("config", &["--config"], "one");
        }
        // A flag that is not seen may have the very name that looks like a short form of another.
        built.parser.allows_abbreviation = declared.allows_abbreviation() && built.open_because.is_none();
        if built.open_because.is_some() {
            built.add_guesses(options.release_of(&TRANSFORMERS).schema);
        }
        built
    }

    /// Each flag, with who declares it.
    pub fn flags(&self) -> impl Iterator<Item = (&Flag, Supplier)> {
        self.parser.flags.iter().map(Cow::as_ref).zip(self.suppliers.iter().copied())
    }

    /// The flag that is stored under a name.
    pub fn stored_as(&self, name: &str) -> Option<(&Flag, Supplier)> {
        self.flags().find(|(flag, _)| flag.name == name)
    }

    fn leave_open(&mut self, reason: String) {
        self.open_because.get_or_insert_with(|| reason.into());
    }

    fn add(&mut self, flag: Cow<'static, Flag>, supplier: Supplier) {
        self.parser.flags.push(flag);
        self.suppliers.push(supplier);
    }

    /// Adds a field of a dataclass, in place of the field of a base class that has its name.
    fn add_field(&mut self, flag: Cow<'static, Flag>, supplier: Supplier) {
        match self.parser.flags.iter().position(|other| other.name == flag.name) {
            Some(index) => (self.parser.flags[index], self.suppliers[index]) = (flag, supplier),
            None => self.add(flag, supplier),
        }
    }

    fn add_plain(&mut self, name: &str, spellings: &[&str], takes: &str) {
        let spellings: Vec<Value> = spellings.iter().copied().map(Value::from).collect();
        let facts = map! {"flags" => spellings, "takes" => takes, "const" => true};
        self.add(Cow::Owned(Flag::of_facts(name, |fact| facts.get(fact))), Supplier::Program);
    }

    fn add_class(&mut self, dotted: &str, releases: &mut Releases, options: &LaunchOptions) {
        let (module, name) = dotted.rsplit_once('.').unwrap_or_default();
        let is_known = match (module.split('.').next(), name) {
            (Some("transformers"), "TrainingArguments" | "Seq2SeqTrainingArguments") => {
                self.add_trainer_class(name, releases, options);
                true
            }
            (Some("deepspeed"), "add_config_arguments") => {
                for name in ["deepspeed", "deepscale", "deepspeed_mpi"] {
                    self.add_plain(name, &[&format!("--{name}")], "nothing");
                }
                for name in ["deepspeed_config", "deepscale_config"] {
                    self.add_plain(name, &[&format!("--{name}")], "one");
                }
                true
            }
            (Some("trl"), _) => self.add_trl_class(name, releases, options).is_some(),
            _ => false,
        };
        if !is_known {
            self.leave_open(format!("the flags of {} are not known", brief(dotted)));
        }
    }

    fn add_trainer_class(&mut self, class: &str, releases: &mut Releases, options: &LaunchOptions) {
        let release = releases.choose(&TRANSFORMERS, options);
        if !release.is_known() {
            self.leave_open(format!("the flags of Transformers {} are not known", release.asked));
        }
        // A second class that derives from it must not undo what the first has replaced.
        let had_base = std::mem::replace(&mut self.has_trainer_class, true);
        let is_wanted = |key: &&Key| key.facts.text("class").map_or(!had_base, |owner| owner == class);
        let add = if self.parser.flags.is_empty() { Self::add } else { Self::add_field };
        for flag in release.schema.keys().filter(is_wanted).filter_map(Flag::of_key) {
            add(self, Cow::Borrowed(flag), Supplier::Library(TRANSFORMERS.title));
        }
    }

    fn add_trl_class(&mut self, name: &str, releases: &mut Releases, options: &LaunchOptions) -> Option<()> {
        let release = releases.choose(&TRL, options);
        let class = trl::Class::named(name, release.schema)?;
        if !release.is_known() {
            self.leave_open(format!("the flags of TRL {} are not known", release.asked));
        }
        if class.derives_from("TrainingArguments") {
            self.add_trainer_class("TrainingArguments", releases, options);
        }
        let has_dashes = has_dashes(releases, options);
        for mut flag in class.fields().filter_map(Flag::of_key).map(Cow::Borrowed) {
            if !has_dashes {
                let is_spelt = |spelling: &Text| !spelling[2..].contains('-');
                flag.to_mut().spellings.retain(is_spelt);
                flag.to_mut().negations.retain(is_spelt);
            }
            self.add_field(flag, Supplier::Library(TRL.title));
        }
        self.trl_classes.push(class);
        Some(())
    }

    fn add_option(&mut self, option: &Map, releases: &mut Releases, options: &LaunchOptions) {
        let is_on = |fact| option.get(fact).is_some_and(Value::is_truthy);
        let name = option.get("name").and_then(Value::as_text).unwrap_or_default();
        let mut flag = Flag::of_facts(name, |fact| option.get(fact));
        if option.get("takes").and_then(Value::as_text) == Some("rest") {
            self.leave_open(format!("{} takes all remaining words", brief(name)));
        }
        if !is_on("from_dataclass") {
            return self.add(Cow::Owned(flag), Supplier::Program);
        }
        if is_on("unless_in_library") && self.stored_as(name).is_some() {
            return;
        }
        // A default that is not known may be true, and Transformers then adds a negation.
        let may_be_on = flag.default.as_ref().is_none_or(|default| default.as_bool() == Some(true));
        let has_negation = flag.flag_type == FlagType::Bool && flag.takes == Takes::Optional && may_be_on;
        flag.negations.extend(has_negation.then(|| format!("--no_{name}").into()));
        if has_dashes(releases, options) {
            let dashed = name.replace('_', "-");
            flag.spellings.extend((dashed != name).then(|| format!("--{dashed}").into()));
            flag.negations.extend(has_negation.then(|| format!("--no-{dashed}").into()));
        }
        self.add_field(Cow::Owned(flag), Supplier::Program);
    }

    /// Adds the Trainer's flags under the names that are still free, so that their values are typed.
    fn add_guesses(&mut self, schema: &'static Schema) {
        if self.has_trainer_class {
            return;
        }
        let own = self.parser.flags.len();
        for flag in schema.keys().filter_map(Flag::guessed_from) {
            if self.parser.flags[..own].iter().all(|other| other.name != flag.name) {
                self.add(Cow::Borrowed(flag), Supplier::Guess);
            }
        }
    }
}

fn has_dashes(releases: &mut Releases, options: &LaunchOptions) -> bool {
    releases.choose(&TRANSFORMERS, options).schema.version >= changes::FLAGS_WITH_DASHES
}
