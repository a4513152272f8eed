//! Whether the launches of a file fit a GPU, and what would make them.

mod change;
mod remedies;

use std::path::Path;

pub use remedies::{Remedy, remedies};

use crate::check::project::{Flags, Projects};
use crate::error::{Error, Result};
use crate::finding::Holder;
use crate::launch::{FileKind, Input, Launch, LaunchOptions};
use crate::map;
use crate::memory::{Decided, Estimate, Gpu, Premise, Sizing, Verdict};
use crate::show::{refuse_unreadable, whence};
use crate::training::Dtype;
use crate::value::{Map, Value};

/// What is found out about one launch.
#[derive(Debug)]
pub struct Fit {
    /// Each premise by its keyword, as the data that docs/estimate.md describes.
    pub premises: Map,
    pub estimate: Estimate,
    /// `None` without a GPU.
    pub verdict: Option<Verdict>,
    pub remedies: Vec<Remedy>,
}

#[derive(Debug)]
pub struct Fits {
    pub gpu_memory: Option<u64>,
    /// The line of each launch in a script, and its estimate or why it has none.
    pub launches: Vec<(Option<usize>, Result<Fit, String>)>,
}

/// Estimates each launch of a file, or else plain training, with a command's flags over its project's table.
pub fn fits(file: Option<&Path>, flags: &Flags, gpus_per_node: Option<i64>) -> Result<Fits> {
    let target = Projects::new(flags).target_of(file.unwrap_or(Path::new("pyproject.toml")))?;
    let (sizing, gpu) = (&target.sizing, target.gpu);
    let (input, options) = match file {
        Some(file) => target.read(file)?,
        None => (Input::of_options(&flags.options.launch), flags.options.clone()),
    };
    file.map_or(Ok(()), |file| refuse_unreadable(&input).map_err(|error| error.in_file(file, None)))?;
    let mask = input.mask(std::iter::empty(), &options.launch);
    let each = |launch: &Launch| {
        let line = launch.invocation.as_ref().map(|invocation| invocation.command.place.line());
        let fit = fit(launch, &options.launch, sizing, gpu, gpus_per_node);
        let fit = fit.map(|fit| Fit { premises: mask.map(&fit.premises), ..fit });
        (line, fit.map_err(|error| mask.text(&error.to_string()).into_owned()))
    };
    Ok(Fits { gpu_memory: gpu.map(|gpu| gpu.bytes), launches: input.launches.iter().map(each).collect() })
}

/// Whether a file is a script or a recipe, and so more than a config.
pub fn is_launch(file: &Path) -> bool {
    let kind = || Input::of_file(file, &LaunchOptions::default()).map(|input| input.kind);
    matches!(kind(), Ok(FileKind::Script | FileKind::Recipe(_)))
}

/// The estimate of an input's only launch.
pub fn estimate(
    input: &Input,
    options: &LaunchOptions,
    sizing: &Sizing,
    gpus_per_node: Option<i64>,
) -> Result<Estimate> {
    let read = || {
        refuse_unreadable(input)?;
        match &input.launches[..] {
            [launch] => Ok(sizing.read(launch, options, gpus_per_node)?.noted_estimate()),
            several => Err(Error::config(
                "",
                format!("the script has {} launches; pick one from launches()", several.len()),
            )),
        }
    };
    read().map_err(|error| match error {
        Error::Config(mut fault) => {
            fault.cause = input.mask(std::iter::empty(), options).text(&fault.cause).into_owned();
            fault.file = fault.file.take().or_else(|| input.file.clone());
            Error::Config(fault)
        }
        other => other,
    })
}

fn fit(
    launch: &Launch,
    options: &LaunchOptions,
    sizing: &Sizing,
    gpu: Option<Gpu>,
    node: Option<i64>,
) -> Result<Fit> {
    let mut reading = sizing.read(launch, options, node)?;
    if gpu.is_some_and(|gpu| !gpu.has_bf16) && reading.training.precision.compute() == Dtype::Bf16 {
        reading
            .estimate
            .notes
            .push("The run computes in bf16, which this GPU does not have; use fp16.".to_owned());
    }
    Ok(Fit {
        premises: reading.premises.iter().map(|premise| (premise.keyword, data(premise))).collect(),
        verdict: gpu.map(|gpu| reading.estimate.verdict(gpu.bytes)),
        remedies: gpu.map(|gpu| remedies(&reading, launch, gpu.bytes)).unwrap_or_default(),
        estimate: reading.estimate,
    })
}

fn data(premise: &Premise) -> Value {
    let flag = format!("--{}", premise.keyword.replace('_', "-"));
    let (source, message) = match &premise.decided {
        Decided::Launch(Some(origin)) if matches!(origin.holder, Holder::Library(_)) => {
            ("default", whence(origin).1)
        }
        Decided::Launch(Some(origin)) => ("launch", whence(origin).1),
        Decided::Launch(None) => ("launch", "from the launch".to_owned()),
        Decided::Caller => ("option", format!("given as {flag}")),
        Decided::Assumed if premise.keyword == "sharding" => {
            ("assumed", "assumed; give the script or the launcher file that decides it".to_owned())
        }
        Decided::Assumed => ("assumed", format!("assumed; give {flag}")),
    };
    map! { "value" => premise.value.clone(), "source" => source, "message" => message }.into()
}
