//! The id of a lone config of either kind, and the differences between two.

use std::collections::BTreeMap;

use super::fingerprint::fingerprint;
use super::saved::is_named_as_launcher;
use super::{Difference, diff, first_run_id, run_id};
use crate::error::{Error, Result};
use crate::finding::Holder;
use crate::launch::{ConfigOrFile, FileKind, Launch, LaunchOptions, Versions};
use crate::libraries::accelerate::built_config::CARRIED;
use crate::libraries::accelerate::{Launcher, effective, keys};
use crate::libraries::deepspeed::{Host, Settings, Target};
use crate::map;
use crate::schema::{Key, Library};
use crate::value::{Map, Value};

/// The scheme of a launcher config's id. Scheme 1 knows no launcher's keys, nor the file that one names.
const LAUNCHER_SCHEME: i64 = 2;

/// The launcher's arguments as scheme 2 sees them. Ids are permanent, so they cannot rest on the checker's data.
static FROZEN_LAUNCHER: Library = Library::new(
    "accelerate",
    "Accelerate",
    [r#"{"releases": ["1.16.0"]}"#, include_str!("../../data/run_id_2/launcher.hjson")],
    keys::NAMED,
);

/// The id of the run that a config describes. Without a `scheme`, it is the first that can describe the run.
pub fn id_of(
    config: &ConfigOrFile,
    options: &LaunchOptions,
    params: &Map,
    scheme: Option<i64>,
) -> Result<String> {
    // An id must not change with the Accelerate that is installed, which builds another DeepSpeed config in older releases.
    let options = &LaunchOptions { versions: Versions::none(), ..options.clone() };
    // An id judges nothing, so any config has one, and it must not change when the checker learns a kind of file.
    let launch = Launch::of_lone_config(config, options, |config| {
        if is_named_as_launcher(config) { FileKind::Launcher } else { FileKind::DeepSpeed }
    })?;
    let (config, target) = match (&launch.accelerate, &launch.deepspeed) {
        (Some(launcher), _) => {
            let is_true_launcher = launcher.config.get("distributed_type").is_some();
            if is_true_launcher && scheme.is_none_or(|scheme| scheme == LAUNCHER_SCHEME) {
                return launcher_id(&launch, launcher, options, params);
            }
            let host = options.host.unwrap_or(Host::DeepSpeed);
            (&launcher.config, Target::new(options.deepspeed_release(), host, options.world_size))
        }
        (None, Some(deepspeed)) => (&deepspeed.config, deepspeed.under_hosts[0].target()),
        (None, None) => return Err(Error::config("", "the config cannot be read")),
    };
    if let Some(other) = scheme.filter(|scheme| !(1..=2).contains(scheme)) {
        let cause = format!("this version of trainconf has run id schemes 1 and 2 only, not {other}");
        return Err(Error::config("scheme", cause));
    }
    require_target(&target, options)?;
    let id = if scheme == Some(1) { first_run_id } else { run_id }(config, target, params)?;
    if scheme.is_some_and(|scheme| scheme != i64::from(id.scheme)) {
        return Err(Error::config(
            "scheme",
            "scheme 1 describes this run rightly, so it has no id of scheme 2",
        ));
    }
    Ok(id.to_string())
}

fn require_target(target: &Target, options: &LaunchOptions) -> Result<()> {
    match (target.world_size, options.deepspeed) {
        (None, _) => Err(Error::config("world_size", "a run id needs it, and the config does not state it")),
        (_, None) => Err(Error::config("deepspeed", "a run id needs the release, which is never guessed")),
        _ => Ok(()),
    }
}

fn launcher_id(launch: &Launch, live: &Launcher, options: &LaunchOptions, params: &Map) -> Result<String> {
    launch.require_named_files()?;
    let launcher =
        Launcher::new(FROZEN_LAUNCHER.newest().schema, Holder::Mapping, &live.config, None, live.run());
    let world_size = launcher.world_size();
    let deepspeed = launch.deepspeed.as_ref().map(|deepspeed| {
        let target = Target {
            host: live.run().host.unwrap_or(Host::Accelerate),
            world_size,
            ..deepspeed.under_hosts[0].target()
        };
        require_target(&target, options)?;
        Ok::<_, Error>(run_id(&deepspeed.config, target, &Map::default())?.to_string())
    });
    let counts = |argument: &effective::Effective| {
        let is_covered = argument.key.id == keys::NUM_PROCESSES
            || deepspeed.is_some() && is_in_deepspeed_config(argument.key);
        !(argument.is_default || is_covered || argument.key.facts.is_on("placement"))
    };
    let arguments = effective::arguments(&launcher).into_iter().filter(counts);
    let described = map! {
        "launcher" => arguments.map(|argument| (argument.key.name, argument.value)).collect::<Map>(),
        "unknown" => unknown_keys(&launcher).collect::<Map>(),
        "deepspeed" => deepspeed.transpose()?,
        "world_size" => world_size.ok_or_else(|| Error::config("world_size", "a run id needs it, and the config does not state it"))?,
        "params" => params.clone(),
    };
    Ok(format!("{LAUNCHER_SCHEME}-{}", fingerprint(&described)))
}

/// Whether all that an argument does shows in the DeepSpeed config.
fn is_in_deepspeed_config(key: &Key) -> bool {
    key.id == keys::DEEPSPEED_CONFIG_FILE || CARRIED.iter().any(|(argument, _)| *argument == key.id)
}

/// The names that Accelerate does not read, comments aside. A script may read them, so they count.
fn unknown_keys(launcher: &Launcher) -> impl Iterator<Item = (String, Value)> {
    let unknown = launcher.unknown_keys().iter().filter(|unknown| !unknown.name.starts_with('_'));
    unknown.map(|unknown| (launcher.origin_of(unknown).to_string(), unknown.value.clone()))
}

/// The settings in which two configs differ in effect, sorted by name. Each has its own options.
pub fn differences(sides: [(&ConfigOrFile, &LaunchOptions); 2]) -> Result<Vec<Difference>> {
    let launcher_or_deepspeed = |config: &Map| {
        Some(FileKind::of(config)).filter(|kind| *kind == FileKind::Launcher).unwrap_or(FileKind::DeepSpeed)
    };
    let [a, b] =
        sides.map(|(config, options)| Launch::of_lone_config(config, options, launcher_or_deepspeed));
    let launches = [a?, b?];
    launches.iter().try_for_each(Launch::require_named_files)?;
    let configs = launches[0].deepspeed.as_ref().zip(launches[1].deepspeed.as_ref());
    let launchers = launches[0].accelerate.as_ref().zip(launches[1].accelerate.as_ref());
    // Two configs that Accelerate builds differ only as the launchers do, under whose names that is clearer.
    let by_config = configs.filter(|(a, b)| {
        launchers.is_none()
            || a.built_from.is_none()
            || b.built_from.is_none()
            || a.under_hosts[0].schema.version != b.under_hosts[0].schema.version
    });
    let mut found = match (launchers, by_config) {
        (Some((a, b)), _) => launcher_differences([a, b], by_config.is_some()),
        (None, Some(_)) => Vec::new(),
        (None, None) => {
            return Err(Error::config(
                "",
                "a launcher config without DeepSpeed cannot be compared with a DeepSpeed config",
            ));
        }
    };
    if let Some((a, b)) = by_config {
        let [a, b] =
            Settings::under_one_host([a, b].map(|side| (side.config.clone(), side.under_hosts[0].target())));
        found.extend(diff(&a, &b));
    }
    found.sort_by(|x, y| x.path.cmp(&y.path));
    Ok(found)
}

fn launcher_differences(launchers: [&Launcher; 2], has_config_differences: bool) -> Vec<Difference> {
    // For each path, both values and whether either side sets it to something other than its default.
    let mut rows: BTreeMap<String, ([Value; 2], bool)> = BTreeMap::new();
    for (side, launcher) in launchers.into_iter().enumerate() {
        let own = effective::arguments(launcher).into_iter();
        let own = own.filter(|argument| !(has_config_differences && is_in_deepspeed_config(argument.key)));
        let own = own.map(|argument| {
            (Launcher::usual_path(argument.key).to_string(), argument.value, !argument.is_default)
        });
        for (path, value, is_set) in
            own.chain(unknown_keys(launcher).map(|(path, value)| (path, value, true)))
        {
            let row = rows.entry(path).or_default();
            row.0[side] = value;
            row.1 |= is_set;
        }
    }
    let differing = rows.into_iter().filter(|(_, ([a, b], is_set))| *is_set && a != b);
    differing.map(|(path, ([a, b], _))| Difference { path, a, b }).collect()
}
