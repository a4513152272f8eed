//! The files that a program's arguments name.

use std::path::Path;

use crate::finding::{Holder, KeyedFile, Origin};
use crate::launch::deepspeed_config::read_from;
use crate::launch::script::Invocation;
use crate::launch::{FileProblem, Launch, LaunchOptions, NamedFile};
use crate::libraries::deepspeed::Host;
use crate::libraries::transformers::changes;
use crate::read::{Reader, parse};
use crate::value::{Map, Value};

/// The names under which programs take a DeepSpeed config. The first two are the libraries' own.
const DEEPSPEED_FLAGS: [&str; 6] = [
    "deepspeed",
    "deepspeed_config",
    "deepspeed_config_file",
    "deepspeed_config_path",
    "ds_config",
    "ds_config_path",
];

/// The names under which programs take their model.
const MODEL_FLAGS: [&str; 1] = ["model_name_or_path"];

/// JSON files that the Trainer or its program reads, each with the origin of its top.
#[derive(Clone, Debug, Default)]
pub struct TrainerFiles {
    pub fsdp_config: Option<(Map, Origin)>,
    /// The `config.json` of a model that lies in a folder.
    pub model_config: Option<(Map, Origin)>,
}

impl Launch {
    /// Reads the configs that the program is given.
    pub(in crate::launch) fn follow_program_files(
        &mut self,
        invocation: &Invocation,
        options: &LaunchOptions,
    ) {
        self.follow_deepspeed_flag(invocation, options);
        self.follow_framework_files(invocation, options);
        let flags = &invocation.program_flags;
        if let Some(flag) = flags.get("fsdp_config").filter(|_| self.trainer.is_some())
            && let Some((_, folder)) = self.file_named_by(flag, invocation)
        {
            self.follow_fsdp_config(folder, options);
        }
        let is_open = self.program.as_ref().is_some_and(|program| program.flags.open_because.is_some());
        let unseen: Vec<_> =
            flags.problems.iter().filter(|_| is_open).filter_map(|flag| flag.as_value()).collect();
        let given = |name: &str| flags.get(name).or_else(|| unseen.iter().rfind(|flag| flag.name == name));
        let model = MODEL_FLAGS.iter().find_map(|name| given(name)?.value.value()?.as_text());
        if let Some((model, folder)) = model.zip(invocation.folder.as_deref()) {
            self.follow_model(model, folder, options);
        }
    }

    fn follow_deepspeed_flag(&mut self, invocation: &Invocation, options: &LaunchOptions) -> Option<()> {
        let (program, flags) = (self.program.as_ref()?, &invocation.program_flags);
        let names_file = |value: &crate::finding::Known<Value>| {
            value.reason().is_some() || value.value().is_some_and(|value| value.as_text().is_some())
        };
        let unknown = flags
            .problems
            .iter()
            .filter(|_| program.flags.open_because.is_some())
            .filter_map(|problem| problem.as_value());
        let given: Vec<_> = unknown.chain(flags.values.iter().cloned()).collect();
        let flag = DEEPSPEED_FLAGS.iter().find_map(|name| {
            given.iter().rfind(|flag| flag.name == *name).filter(|flag| names_file(&flag.value))
        })?;
        if program.declared.assigned().any(|name| flag.name == name) && flag.name != "deepspeed" {
            return None;
        }
        let is_trainers = flag.name == "deepspeed"
            && self
                .trainer
                .as_ref()
                .is_some_and(|trainer| trainer.has(crate::libraries::transformers::keys::DEEPSPEED));
        let is_deepspeeds = flag.name == "deepspeed_config"
            && program.declared.library_classes().any(|name| name.starts_with("deepspeed."));
        // A program that opens the config may fill or change it, and then only the config tells what it is meant for.
        let may_change_it = !is_deepspeeds
            || program.declared.opens_deepspeed_config()
            || program.flags.open_because.is_some();
        let host = self
            .stated_host(options)
            .filter(|host| options.host.is_some() || *host != Host::DeepSpeed || !may_change_it);
        let calls_deepspeed = program.host == Some(Host::DeepSpeed);
        let (name, folder) = self.file_named_by(flag, invocation)?;
        // Under a name of the program's own, the value may be a preset, or count from another folder.
        if !(is_trainers
            || is_deepspeeds
            || name.ends_with(".json") && options.system.is_file(&folder.join(name)))
        {
            return None;
        }
        let target = self.target(host.unwrap_or(Host::DeepSpeed), options);
        let schema = target.release.schema;
        let hosts = |config: &Map| match (host, Host::inferred(config, schema)) {
            (Some(host), _) => host.alone(),
            // The program may fill each "auto" itself, as the Trainer would.
            (None, [Host::Transformers, ..]) if calls_deepspeed => &[Host::DeepSpeed, Host::Transformers],
            (None, inferred) => inferred,
        };
        self.follow_deepspeed_file(flag.origin.clone(), name, &[folder], target, hosts, options);
        Some(())
    }

    /// Reads the file that the Trainer's `fsdp_config` names.
    pub(in crate::launch) fn follow_fsdp_config(
        &mut self,
        folder: &Path,
        options: &LaunchOptions,
    ) -> Option<()> {
        let arguments = self.trainer.as_ref()?;
        let name = arguments.given("fsdp_config")?.as_text().filter(|name| !name.starts_with('{'))?;
        if arguments.since(changes::FSDP_2_BY_DEFAULT) && !arguments.is_true("fsdp") {
            return None;
        }
        match read_json(name, folder, options) {
            Ok(config) => self.trainer_files.fsdp_config = Some(config),
            Err(problem) => self.unusable_files.push(NamedFile {
                named_at: arguments.origin_named("fsdp_config"),
                name: name.to_owned(),
                problem,
            }),
        }
        Some(())
    }

    /// Reads a model's config, if its name is that of a folder. Any other name may be one on the Hub.
    pub(in crate::launch) fn follow_model(&mut self, name: &str, folder: &Path, options: &LaunchOptions) {
        self.trainer_files.model_config = read_json("config.json", &folder.join(name), options).ok();
    }
}

fn read_json(name: &str, folder: &Path, options: &LaunchOptions) -> Result<(Map, Origin), FileProblem> {
    let source = read_from(name, &[folder], options)?;
    let document = parse(&source.text, Reader::StrictJson).map_err(|_| FileProblem::NotJson)?;
    let config = document.config.clone();
    Ok((config, Origin::top(Holder::File(KeyedFile { source, document: Some(document.into()) }.into()))))
}
