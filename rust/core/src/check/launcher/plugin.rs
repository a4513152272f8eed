//! Checks the DeepSpeed config that Accelerate builds when the launcher names no file, by DeepSpeed's own rules.

use super::form::exported;
use super::keys::When;
use super::launch::Launch;
use crate::check::{Findings, check_settings};
use crate::edit::{self, Edit};
use crate::finding::{Change, Fix};
use crate::libraries::deepspeed::{Host, Settings, Target, keys};
use crate::map;
use crate::path::KeyPath;
use crate::schema::KeyId;
use crate::value::Value;

/// The stage that runs unless one is given.
const DEFAULT_STAGE: i64 = 2;

/// The launcher's arguments, each with the DeepSpeed key that it becomes.
const CARRIED: [(&str, KeyId); 6] = [
    ("zero_stage", keys::STAGE),
    ("gradient_accumulation_steps", keys::ACCUMULATION),
    ("gradient_clipping", keys::CLIPPING),
    ("offload_optimizer_device", keys::OPTIMIZER_DEVICE),
    ("offload_param_device", keys::PARAM_DEVICE),
    ("zero3_save_16bit_model", keys::GATHER_ON_SAVE),
];

/// The ZeRO stage, if Accelerate builds the config and the stage is a number.
pub fn stage(launch: &Launch) -> Option<i64> {
    let given = launch.given("zero_stage");
    given
        .map_or(Some(DEFAULT_STAGE), |entry| entry.read.as_ref()?.as_whole())
        .filter(|_| launch.reads(When::Plugin))
}

pub fn check(launch: &Launch, out: &mut Findings) -> Option<()> {
    stage(launch)?;
    let options = launch.options;
    let dotted = |id| KeyPath::dotted(options.release().schema.key(id).path);
    let carried = carried_values(launch);
    let mut edits: Vec<Edit> =
        carried.iter().map(|(_, id, value)| Edit::Set(dotted(*id), value.clone())).collect();
    // The folder of an NVMe device never arrives, which has a finding of its own.
    for (device, folder) in
        [(keys::OPTIMIZER_DEVICE, keys::OPTIMIZER_NVME_PATH), (keys::PARAM_DEVICE, keys::PARAM_NVME_PATH)]
    {
        if carried.iter().any(|(_, id, _)| *id == device) {
            edits.push(Edit::Set(dotted(folder), "auto".into()));
        }
    }
    let built = map! {
        "train_batch_size" => "auto",
        "train_micro_batch_size_per_gpu" => "auto",
        "gradient_accumulation_steps" => "auto",
        "gradient_clipping" => "auto",
        "zero_optimization" => map! {"stage" => DEFAULT_STAGE},
    };
    let built = edit::apply(&built, &edits).ok()?;
    let host = launch.host().unwrap_or(Host::Accelerate);
    let mut found = Findings::worded();
    check_settings(
        &Settings::new(&built, Target { world_size: launch.world_size(), ..options.target(host) }),
        &mut found,
    );
    out.extend(found.into_list().into_iter().filter_map(|mut finding| {
        let is_about = |id| {
            dotted(id).starts_with(&finding.path) && !matches!(finding.path.name(), "" | "zero_optimization")
        };
        let (name, id, _) = carried.iter().find(|(_, id, _)| is_about(*id))?;
        let path = launch.entry(name)?.path.clone();
        finding.fix = finding.fix.filter(|_| *name != "mixed_precision").and_then(|fix| match &fix.change {
            Change::Edits(edits) => match edits.as_slice() {
                [Edit::Set(at, value)] if *at == dotted(*id) => {
                    Some(Fix::set(path.clone(), value.clone(), fix.safe))
                }
                [Edit::Remove(at)] if dotted(*id).starts_with(at) => {
                    Some(Fix::remove(path.clone(), fix.safe))
                }
                _ => None,
            },
            _ => None,
        });
        finding.path = path;
        Some(finding)
    }));
    Some(())
}

/// The arguments that ask for something, with their DeepSpeed keys and values.
fn carried_values(launch: &Launch) -> Vec<(&'static str, KeyId, Value)> {
    let mut carried: Vec<_> = CARRIED
        .into_iter()
        .filter_map(|(name, id)| {
            let value = launch.get(name)?;
            match id {
                keys::OPTIMIZER_DEVICE | keys::PARAM_DEVICE => {
                    let device = exported(value).to_lowercase();
                    (device != "none").then(|| (name, id, device.into()))
                }
                _ => (*value != Value::Bool(false)).then(|| (name, id, value.clone())),
            }
        })
        .collect();
    // The Trainer's own precision, if it has one, wins over the launcher's.
    let arguments = launch.options.script.training_arguments.as_ref();
    let overridden = ["fp16", "bf16"]
        .iter()
        .any(|name| arguments.and_then(|all| all.get(name)).is_some_and(Value::is_truthy));
    match launch.text("mixed_precision").filter(|_| !overridden) {
        Some("fp16") => carried.push(("mixed_precision", keys::FP16_ENABLED, true.into())),
        Some("bf16") => carried.push(("mixed_precision", keys::BF16_ENABLED, true.into())),
        _ => {}
    }
    carried
}
