//! What a launch will run, and where each value comes from.

mod answer;
mod batch;
mod method;

use std::path::Path;

pub(crate) use answer::whence;
use answer::{Answer, Reader};

use crate::check::project::{Flags, Projects};
use crate::error::{Error, Result};
use crate::finding::{Known, Origin};
use crate::launch::{Basis, Chosen, FileKind, Input, Launch};
use crate::map;
use crate::value::{Map, Value};

const JSON_VERSION: i64 = 1;

/// The launches of a file, as the data that docs/show.md describes.
pub fn show(file: &Path, flags: &Flags) -> Result<Map> {
    let (input, options) = Projects::new(flags).target_of(file)?.read(file)?;
    refuse_unreadable(&input).map_err(|error| error.in_file(file, None))?;
    let gaps = input.trace.iter().flat_map(|trace| &trace.gaps);
    let gaps = gaps.map(|gap| {
        format!("line {} of {}, since {}", gap.place.line(), gap.place.source.path.display(), gap.reason)
    });
    let shown = map! {
        "version" => JSON_VERSION,
        "file" => file.to_string_lossy().into_owned(),
        "kind" => input.kind.name(),
        "launches" => input.launches.iter().map(|launch| describe(launch).into()).collect::<Vec<Value>>(),
        "unchecked" => gaps.map(Value::from).collect::<Vec<_>>(),
    };
    Ok(input.mask(std::iter::empty(), &options.launch).map(&shown))
}

pub(crate) fn refuse_unreadable(input: &Input) -> Result<()> {
    if let Some(fault) = &input.undecodable {
        return Err(Error::Config(Box::new(fault.clone())));
    }
    let cause = match (input.kind, input.launches.first()) {
        (FileKind::Script, None) => {
            "no training launch was found on the path that the script takes".to_owned()
        }
        (kind, None) => format!("this looks like {}, which trainconf cannot show", kind.in_words()),
        (FileKind::Script, _) => return Ok(()),
        (_, Some(launch)) => {
            let unparsed = launch.files.first().filter(|file| file.config.is_none());
            return unparsed.map_or(Ok(()), |file| file.source.load().map(drop));
        }
    };
    Err(Error::config("", cause))
}

fn describe(launch: &Launch) -> Map {
    let reader = Reader::new(launch);
    let invocation = launch.invocation.as_ref();
    let no_command = || Answer::unknown("the file holds no command");
    let launcher = match (invocation, &launch.accelerate) {
        (Some(invocation), _) => Answer::at(invocation.launcher.name(), invocation.origin()),
        (None, Some(_)) => Answer::computed("accelerate", "follows from the kind of file"),
        (None, None) => no_command(),
    };
    let program = invocation.map_or_else(no_command, |invocation| match &invocation.program {
        Some(program) => program.name.clone().into(),
        None => Answer::unknown("the command names none"),
    });
    let count = |count: &Known<i64>| Answer::from(count.clone());
    let [micro_batch, accumulation, global_batch] = reader.batch();
    let answers = [
        ("launcher", launcher),
        ("program", program),
        ("nodes", count(&launch.processes.nodes)),
        ("processes", count(&launch.processes.world_size)),
        ("micro_batch", micro_batch),
        ("accumulation", accumulation),
        ("global_batch", global_batch),
        ("precision", reader.precision()),
        ("sharding", reader.sharding()),
        ("offload", reader.offload()),
        ("optimizer", reader.optimizer()),
        ("learning_rate", reader.learning_rate()),
        ("schedule", reader.schedule()),
        ("warmup", reader.warmup()),
        ("length", reader.length()),
    ];
    let releases = launch.releases_in_use().map(|chosen| (chosen.library().package, release(chosen).data()));
    let unread = launch.unusable_files.iter().map(|file| file.refusal().to_string());
    let unread = unread.chain(launch.unchecked.iter().map(ToString::to_string));
    map! {
        "line" => invocation.map(|invocation| invocation.command.place.line() as i64),
        "values" => answers.into_iter().map(|(name, answer)| (name, answer.data())).collect::<Map>(),
        "releases" => releases.collect::<Map>(),
        "unchecked" => unread.map(Value::from).collect::<Vec<_>>(),
    }
}

fn release(chosen: &Chosen) -> Answer {
    let version = chosen.release.asked.to_string();
    let is_exact = chosen.alternatives().is_empty();
    match (&chosen.origin, chosen.basis) {
        (_, Basis::Installed) => Answer::Installed(version.into()),
        (Some(origin), _) if is_exact => Answer::at(version, origin.clone()),
        (Some(origin), _) => Answer::at(format!("{version} at the newest"), origin.clone()),
        (None, Basis::Newest) => {
            Answer::unknown(format!("nothing pins it, so the newest known, {version}, stands in"))
        }
        (None, _) => Answer::at(version, Origin::caller("deepspeed")),
    }
}
