//! The arguments of the training program.

mod files;
mod parser;
mod trainer;

pub use files::TrainerFiles;
pub use parser::{ProgramParser, Supplier};

use super::Invocation;
use crate::finding::{Known, Origin, Reason, Unchecked};
use crate::launch::{Launch, LaunchOptions};
use crate::libraries::argparse::{Declared, Flag, FlagType, Parsed};
use crate::libraries::deepspeed::Host;
use crate::libraries::transformers::TRANSFORMERS;
use crate::libraries::trl::{self, TRL};
use crate::shell::Word;
use crate::system::PythonProgram;
use crate::value::{Text, Value};

/// Flags that few programs have unless they use the Trainer.
const TRAINER_FLAGS: [&str; 6] =
    ["fsdp_config", "eval_strategy", "evaluation_strategy", "save_strategy", "logging_strategy", "deepspeed"];

/// Flags that a program for merging, serving or evaluating has no use for.
const TRAINING_FLAGS: [&str; 9] = [
    "learning_rate",
    "lr",
    "per_device_train_batch_size",
    "train_batch_size",
    "gradient_accumulation_steps",
    "num_train_epochs",
    "num_epochs",
    "epochs",
    "deepspeed_config",
];

/// What is known of the program that a command starts.
#[derive(Clone, Debug)]
pub struct ProgramArguments {
    pub declared: Declared,
    pub flags: ProgramParser,
    /// The word that names a file of settings, if the program is given one.
    pub settings_file: Option<Word>,
    /// Some values of that file are not known.
    has_unread_settings: bool,
    /// The words that the launcher puts before the program's own.
    pub added_words: Vec<&'static str>,
    /// The script hands its own arguments on, and it is read without any.
    pub may_get_more: bool,
    /// The library that it trains with, unless that is the Trainer or is not known.
    pub host: Option<Host>,
    /// It trains, and does not only merge, serve or evaluate.
    pub is_training: bool,
}

impl Launch {
    /// Reads the words after the program as the program would.
    pub(super) fn read_program_flags(&mut self, invocation: &mut Invocation, options: &LaunchOptions) {
        if let Some(entry) = super::frameworks::entry_of(invocation, options) {
            return self.read_framework_words(entry, invocation, options);
        }
        let declared = self.declared_by(invocation, options);
        let mut flags = ProgramParser::of(&declared, &mut self.releases, options);
        let mut words = invocation.launcher_flags.rest.get(1..).unwrap_or_default();
        let mut settings_file = leading_settings_file(&declared, words).cloned();
        if settings_file.is_some() {
            words = &words[1..];
            if !words.is_empty() {
                flags
                    .open_because
                    .get_or_insert("the program reads the words after a file in its own way".into());
            }
        } else if declared.reads_file_as("--config") {
            settings_file = words.iter().skip_while(|word| word.known() != Some("--config")).nth(1).cloned();
        }
        let mut parsed = flags.parser.parse(words);
        type_as_the_trainer_does(&mut parsed, &flags, options);
        self.lay_recipe_under(&mut parsed, settings_file.as_ref(), (&declared, &flags), invocation, options);

        let uses_trainer = uses_trainer(&declared, &flags, &parsed);
        let program = ProgramArguments {
            host: own_host(&declared).filter(|_| !uses_trainer && !has_trainer_flag(&parsed)),
            is_training: is_training(&declared, &flags, &parsed, invocation),
            has_unread_settings: settings_file.is_some()
                && self.recipe.as_ref().is_none_or(|recipe| recipe.may_have_more.is_some()),
            added_words: invocation.added_words.clone(),
            may_get_more: ["$@", "${@", "$*"].iter().any(|all| invocation.command.place.text().contains(all)),
            declared,
            flags,
            settings_file,
        };
        if let Some(reason) = program.flags.open_because.as_ref().filter(|_| !words.is_empty()) {
            self.unchecked.push(Unchecked::new("whether the program accepts its flags", reason.clone()));
        }
        if let Some(reason) = &parsed.may_have_more {
            self.unchecked
                .push(Unchecked::new("some of the program's flags", reason.clone()).unless_given("--env"));
        }
        if uses_trainer && options.host.is_none_or(|host| host == Host::Transformers) {
            self.bind_trainer(&program, &parsed, invocation.origin(), options);
        }
        invocation.program_flags = parsed;
        self.program = Some(Box::new(program));
    }

    fn declared_by(&mut self, invocation: &Invocation, options: &LaunchOptions) -> Declared {
        let Some(program) = &invocation.program else { return Declared::unread("no program is named") };
        let name = match &program.name {
            Known::Is(name, _) => name,
            other => return Declared::unread(other.reason().map_or_else(String::new, Reason::to_string)),
        };
        let read = match invocation.command.cwd.as_deref() {
            None => Declared::unread("the script changes to a folder that is not known"),
            Some(cwd) if invocation.command.written(&cwd.join(name)).is_some() => {
                Declared::unread("the script writes the program itself")
            }
            // A script is tried from several folders, and Python need not be asked about each.
            Some(cwd) if program.is_found == Some(false) && !options.system.is_folder(&cwd.join(name)) => {
                Declared::unread("the program was not found")
            }
            Some(cwd) => {
                // No folder has a null in its name, so that marks the parts which are not known.
                let path = invocation
                    .command
                    .exported("PYTHONPATH")
                    .map(|path| path.text_with("\0"))
                    .unwrap_or_default();
                let python_path =
                    path.split(':').filter(|folder| !folder.is_empty() && !folder.contains('\0')).collect();
                let request = PythonProgram { name, is_module: program.is_module, cwd, python_path };
                options
                    .system
                    .read_program(&request)
                    .map_or_else(|| Declared::unread("the program cannot be read"), Declared)
            }
        };
        let of_trl = name.strip_prefix("trl.scripts.").filter(|_| program.is_module && !read.is_found());
        of_trl.and_then(|name| trl::program(name, self.releases.choose(&TRL, options).schema)).unwrap_or(read)
    }
}

impl ProgramArguments {
    /// The names of the flags that the launcher adds.
    pub fn added_flags(&self) -> impl Iterator<Item = &'static str> {
        self.added_words.iter().filter_map(|word| word.split('=').next())
    }

    /// Whether a flag that the command does not show is certain to be absent.
    pub fn sees_all_of(&self, parsed: &Parsed) -> bool {
        self.flags.open_because.is_none() && parsed.may_have_more.is_none() && !self.has_unread_settings
    }

    /// The flag that is typed at this place, unless it is only guessed that the program has it.
    pub fn declared_flag(&self, origin: &Origin) -> Option<&Flag> {
        let name = origin.path.name();
        let name = self.flags.parser.flag_named(name).map_or(name, |flag| &flag.name);
        self.flags.stored_as(name).filter(|(_, supplier)| *supplier != Supplier::Guess).map(|(flag, _)| flag)
    }
}

fn leading_settings_file<'w>(declared: &Declared, words: &'w [Word]) -> Option<&'w Word> {
    let is_read = declared.reads_file_as("first_argument")
        || words.len() == 1 && declared.reads_file_as("only_argument");
    words.first().filter(|word| is_read && declared.is_settings_file(&word.text_with("")))
}

/// A program may convert a flag with a function of its own. Under a name of the Trainer's, it means the same type.
fn type_as_the_trainer_does(parsed: &mut Parsed, flags: &ProgramParser, options: &LaunchOptions) {
    for stored in &mut parsed.values {
        let Known::Is(value @ Value::Text(_), _) = &mut stored.value else { continue };
        let is_own_text = |(flag, supplier): (&Flag, Supplier)| {
            supplier == Supplier::Program && flag.flag_type == FlagType::Text
        };
        if flags.stored_as(&stored.name).is_some_and(is_own_text) {
            let trainers = options.release_of(&TRANSFORMERS).schema.find(&stored.name).and_then(Flag::of_key);
            if let Some(typed) = trainers.and_then(|flag| flag.convert_one(value.as_text()?).ok()) {
                *value = typed;
            }
        }
    }
}

/// The names of all flags that are given, whether or not the program is known to have them.
fn given_names(parsed: &Parsed) -> impl Iterator<Item = Text> {
    let unknown = parsed.problems.iter().filter_map(|problem| Some(problem.as_value()?.name));
    parsed.values.iter().map(|flag| flag.name.clone()).chain(unknown)
}

fn has_trainer_flag(parsed: &Parsed) -> bool {
    // A program that calls DeepSpeed itself gives `--deepspeed` no value.
    let is_switch = |name: &str| {
        parsed.get(name).is_some_and(|flag| matches!(flag.value, Known::Bad | Known::Is(Value::Bool(_), _)))
    };
    let shards = parsed
        .get("fsdp")
        .and_then(|flag| flag.value.value()?.as_text())
        .is_some_and(|words| words.contains("shard"));
    shards || given_names(parsed).any(|name| TRAINER_FLAGS.contains(&name.as_str()) && !is_switch(&name))
}

fn uses_trainer(declared: &Declared, flags: &ProgramParser, parsed: &Parsed) -> bool {
    // Some programs take `TrainingArguments` and write their own loop with Accelerate or DeepSpeed.
    let has_own_loop = own_host(declared).is_some();
    let may_be_unseen = flags.open_because.is_some() && !has_own_loop;
    declared.trains_with("transformers")
        || flags.has_trainer_class && (!has_own_loop || parsed.get("deepspeed").is_some())
        || may_be_unseen && has_trainer_flag(parsed)
}

fn own_host(declared: &Declared) -> Option<Host> {
    match (declared.trains_with("accelerate"), declared.trains_with("deepspeed")) {
        (true, false) => Some(Host::Accelerate),
        (false, true) => Some(Host::DeepSpeed),
        _ => None,
    }
}

fn is_training(declared: &Declared, flags: &ProgramParser, parsed: &Parsed, invocation: &Invocation) -> bool {
    let is_given = |names: &[&str]| given_names(parsed).any(|name| names.contains(&name.as_str()));
    let is_off = |value: Option<&Value>| value.is_some_and(|value| !value.is_truthy());
    let is_told_not_to = match parsed.get("do_train") {
        Some(flag) => is_off(flag.value.value()),
        None => {
            let default = flags.stored_as("do_train").and_then(|(flag, _)| flag.default.as_ref());
            declared.trains_on_request()
                && is_off(default)
                && parsed.may_have_more.is_none()
                && !parsed.values.is_empty()
                && !is_given(&["config"])
        }
    };
    if declared.always_trains() || is_given(&["deepspeed"]) {
        return true;
    }
    let path =
        invocation.program.as_ref().and_then(|program| program.name.value()).map_or("", String::as_str);
    let file = path.rsplit('/').next().unwrap_or_default();
    let has_own_training_flag = flags
        .flags()
        .any(|(flag, supplier)| supplier != Supplier::Guess && TRAINING_FLAGS.contains(&flag.name.as_str()));
    let is_named_so = ["train", "tune", "tuning"].iter().any(|word| file.contains(word));
    !is_told_not_to
        && (declared.trains_on_request()
            || is_given(&TRAINING_FLAGS)
            || is_given(&["do_train"])
            || has_own_training_flag && is_named_so)
}
