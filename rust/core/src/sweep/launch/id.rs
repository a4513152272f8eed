//! The id of a run of a launch. docs/formats.md states the scheme, and nothing that counts here may change.

use super::Reading;
use super::flag::name_in;
use super::named::{before_name, config_files, file_of, keys_naming};
use super::slot::Role;
use crate::error::{Error, Result};
use crate::identity::fingerprint::fingerprint;
use crate::identity::{RunId, id_of};
use crate::launch::{ConfigOrFile, FileKind, Launch, LaunchOptions};
use crate::libraries::deepspeed::{DEEPSPEED, Host};
use crate::map;
use crate::shell::Word;
use crate::source::Source;
use crate::sweep::Point;
use crate::value::{Map, Text, Value};

/// The names under which programs take the folder that they write to.
pub(super) const OUTPUT_FOLDERS: [&str; 6] =
    ["output_dir", "output_path", "out_dir", "save_dir", "save_path", "output"];
/// Arguments that only say under what name a run is logged.
pub(super) const LABELS: [&str; 2] = ["logging_dir", "run_name"];
/// The flags of `accelerate launch` that say where a run takes place. The world size counts by itself.
const PLACING_FLAGS: [&str; 9] = [
    "num_processes",
    "num_machines",
    "machine_rank",
    "main_process_ip",
    "main_process_port",
    "rdzv_backend",
    "rdzv_conf",
    "gpu_ids",
    "deepspeed_hostfile",
];
/// A launcher's id needs some release. Here the DeepSpeed config counts by itself, under the true one.
const ANY_RELEASE: &str = "0.20.3";

impl Reading {
    pub fn id(&self, point: &Point) -> Result<RunId> {
        let launch = self.launch();
        let options = LaunchOptions {
            world_size: launch.world_size(),
            deepspeed: Some(launch.releases.deepspeed.release),
            training_arguments: None,
            ..self.options.clone()
        };
        if let (FileKind::Launcher, Some(file)) = (self.input.kind, &self.input.file) {
            let host = options.host.or(launch.trainer.as_ref().map(|_| Host::Transformers));
            let (config, params) = (ConfigOrFile::File(file.clone()), point.hyperparameters());
            return RunId::parse(&id_of(&config, &LaunchOptions { host, ..options }, &params, None)?);
        }
        let entry = self.input.origin.source().ok_or_else(|| Error::config("", "the launch has no file"))?;
        let files: Vec<&Source> = config_files(launch, entry).into_iter().map(|source| &**source).collect();
        let is_output = |name: &str| OUTPUT_FOLDERS.contains(&name) || LABELS.contains(&name);
        let without_names = |config: Map| {
            let keys: Vec<_> = files.iter().flat_map(|file| keys_naming(&config, file)).collect();
            keys.iter().try_fold(config, |config, (key, _)| config.remove(key))
        };
        let content = |role| file_of(launch, role).map(|(_, content)| without_names(content)).transpose();
        let keep = |map: Map, counts: &dyn Fn(&str) -> bool| -> Map {
            map.iter().filter(|(name, _)| counts(name)).cloned().collect()
        };
        let [launcher_flags, program_flags] = flags(launch, &files);
        let launcher = content(Role::Launcher)?.map(|config| {
            let deepspeed = Some(DEEPSPEED.release(ANY_RELEASE)?);
            let options = LaunchOptions { deepspeed, host: None, ..options.clone() };
            let named = "deepspeed_config.deepspeed_config_file".into();
            id_of(
                &ConfigOrFile::Config(config.remove(&named).unwrap_or(config)),
                &options,
                &Map::default(),
                None,
            )
        });
        let described = map! {
            "flags" => keep(program_flags, &|name| !is_output(name)),
            "recipe" => content(Role::Recipe)?.map(|recipe| keep(recipe, &|name| !is_output(name))),
            "launcher" => launcher.transpose()?,
            "launcher_flags" => launch.accelerate.as_ref().map(|_| keep(launcher_flags, &|name| !PLACING_FLAGS.contains(&name))),
            "deepspeed" => deepspeed_id(launch, &options)?,
            "fsdp" => launch.trainer_files.fsdp_config.as_ref().map(|(config, _)| config.clone()),
            "world_size" => launch.world_size(),
            // Who sweeps an output's name wants a run for each.
            "params" => point.params.merge(&keep(point.training_arguments.clone(), &is_output)),
        };
        RunId::parse(&format!("2-{}", fingerprint(&described)))
    }
}

fn deepspeed_id(launch: &Launch, options: &LaunchOptions) -> Result<Value> {
    let Some(config) = &launch.deepspeed else { return Ok(Value::Null) };
    let (target, release) = (config.under_hosts[0].target(), launch.releases.deepspeed.release);
    // The flags and files that it is built from count already, and how it is built differs between releases.
    if config.built_from.is_some() {
        return Ok(release.asked.to_string().into());
    }
    if !release.is_known() || config.config.get("distributed_type").is_some() {
        return Ok(map! {"release" => release.asked.to_string(), "config" => config.config.clone()}.into());
    }
    let options = LaunchOptions { host: Some(target.host), ..options.clone() };
    Ok(id_of(&ConfigOrFile::Config(config.config.clone()), &options, &Map::default(), None)?.into())
}

/// The launcher's words and the program's, each by the flag that they follow. Those before any flag stand under "".
///
/// No parser has a part in this, since what a parser knows changes with the releases.
fn flags(launch: &Launch, files: &[&Source]) -> [Map; 2] {
    let Some(invocation) = &launch.invocation else { return Default::default() };
    let command = &invocation.command;
    let (own, program) = command.words.split_at(command.words.len() - invocation.launcher_flags.rest.len());
    let by_flag = |words: &[Word]| {
        let mut flags: Vec<(Text, Vec<Value>)> = vec![("".into(), Vec::new())];
        for (at, word) in words.iter().enumerate() {
            // A config counts by its content, wherever it lies.
            let before_file = files.iter().find_map(|file| before_name(word, command, file));
            let text = before_file.map_or_else(|| word.text_with("\0"), |start| format!("{start}\0"));
            let value = match name_in(word, at.checked_sub(1).map(|before| &words[before])) {
                Some(name) => {
                    flags.push((name.into(), Vec::new()));
                    text.split_once('=').map(|(_, value)| value)
                }
                None => Some(text.as_str()),
            };
            flags.last_mut().into_iter().for_each(|(_, values)| values.extend(value.map(scalar)));
        }
        let is_used = |(name, values): &(Text, Vec<Value>)| !name.is_empty() || !values.is_empty();
        let listed = |(name, values): (Text, Vec<Value>)| {
            (name, if values.is_empty() { vec![true.into()] } else { values })
        };
        // A flag may add up its uses, so all count.
        let mut all = Map::default();
        for (name, values) in flags.into_iter().filter(is_used).map(listed) {
            let earlier = all.get(&name).and_then(Value::as_list).unwrap_or_default();
            all = all.with(&name, Some([earlier, &values].concat().into()));
        }
        all
    };
    let first_flag = own.iter().position(|word| word.text_with("").starts_with("--")).unwrap_or(own.len());
    [by_flag(&own[first_flag..]), by_flag(program)]
}

/// A word in a form that does not depend on how a number or a switch is spelt.
fn scalar(text: &str) -> Value {
    match (text.parse::<i64>(), text.parse::<f64>(), text.to_ascii_lowercase().parse::<bool>()) {
        (Ok(whole), ..) => whole.into(),
        (_, Ok(number), _) if number.is_finite() && text.contains(['.', 'e', 'E']) => number.into(),
        (.., Ok(switch)) => switch.into(),
        _ => text.into(),
    }
}
