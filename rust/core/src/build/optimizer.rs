//! The optimizer, its schedule, and clipping.

use super::draft::{ConfigDraft, refuse_owned};
use super::options::left_to;
use super::{BuildOptions, Device, Host, Setting, Task, without_effect};
use crate::error::{Error, Result};
use crate::libraries::deepspeed::Target;
use crate::libraries::deepspeed::batch::positive;
use crate::value::Value;

/// The schedulers that `lr`, `warmup_steps` and `total_steps` describe.
const WARMUP: &str = "WarmupLR";
const LINEAR_DECAY: &str = "WarmupDecayLR";
const COSINE_DECAY: &str = "WarmupCosineLR";

pub(super) fn write(options: &BuildOptions, target: &Target, draft: &mut ConfigDraft) -> Result<()> {
    let host = target.host;
    if options.task == Task::Eval {
        return Ok(());
    }
    refuse_out_of_range(options)?;
    let scheduler = scheduler_name(options);
    match &options.optimizer {
        Some(name) => write_optimizer(name, options, host, draft)?,
        None => {
            let unused = [
                ("lr", options.lr.is_some() && !matches!(scheduler, Some(WARMUP | LINEAR_DECAY))),
                ("betas", options.betas.is_some()),
                ("eps", options.eps.is_some()),
                ("weight_decay", options.weight_decay.is_some()),
                ("optimizer_params", !options.optimizer_params.is_empty()),
            ];
            without_effect(
                unused,
                "on the script's own optimizer; name one with optimizer, such as \"AdamW\"",
            )?;
        }
    }
    admit_to_zero(options, target, draft)?;
    write_scheduler(scheduler, options, host, draft)?;
    // Always written, because an absent key means off in some releases and 1.0 in others.
    let clipping = options.gradient_clipping.or(left_to(host)).unwrap_or(0.0.into());
    draft.set("gradient_clipping", "gradient_clipping", clipping.written(Value::Float))
}

pub(super) fn scheduler_name(options: &BuildOptions) -> Option<&str> {
    let warms_up = options.warmup_steps.is_some_and(|steps| steps != Setting::Fixed(0));
    options.scheduler.as_deref().or(warms_up.then_some(WARMUP))
}

/// The checker judges these only for an optimizer whose signature it knows, and never refuses an infinity.
fn refuse_out_of_range(options: &BuildOptions) -> Result<()> {
    let fixed = |option: Option<Setting<f64>>| option.and_then(Setting::fixed);
    let numbers = [
        ("lr", fixed(options.lr)),
        ("eps", fixed(options.eps)),
        ("weight_decay", fixed(options.weight_decay)),
        ("gradient_clipping", fixed(options.gradient_clipping)),
        ("warmup_steps", options.warmup_steps.and_then(Setting::fixed).map(|steps| steps as f64)),
    ];
    for (keyword, number) in numbers {
        if let Some(number) = number.filter(|number| !(0.0..f64::INFINITY).contains(number)) {
            return Err(Error::config(keyword, format!("must be a finite number from 0 up, not {number}")));
        }
    }
    match options.betas.and_then(Setting::fixed) {
        Some(betas) if !betas.iter().all(|beta| (0.0..1.0).contains(beta)) => {
            Err(Error::config("betas", format!("each must be at least 0 and below 1, not {betas:?}")))
        }
        _ => Ok(()),
    }
}

fn is_adam(name: &str) -> bool {
    name.eq_ignore_ascii_case("adam") || name.eq_ignore_ascii_case("adamw")
}

fn rate(options: &BuildOptions, host: Host, user: &str) -> Result<Value> {
    let missing = || Error::config("lr", format!("{user} needs a learning rate"));
    Ok(options.lr.or(left_to(host)).ok_or_else(missing)?.written(Value::Float))
}

fn write_optimizer(name: &str, options: &BuildOptions, host: Host, draft: &mut ConfigDraft) -> Result<()> {
    draft.set("optimizer", "optimizer.type", name)?;
    draft.set("lr", "optimizer.params.lr", rate(options, host, "the optimizer")?)?;
    // Only the Trainer has arguments for these two, and they are Adam's.
    let from_trainer = host == Host::Transformers && is_adam(name);
    if let Some(betas) = options.betas.or(from_trainer.then_some(Setting::Auto)) {
        draft.set(
            "betas",
            "optimizer.params.betas",
            betas.written(|betas| betas.map(Value::Float).to_vec().into()),
        )?;
    }
    if let Some(eps) = options.eps.or(from_trainer.then_some(Setting::Auto)) {
        draft.set("eps", "optimizer.params.eps", eps.written(Value::Float))?;
    }
    // Always written, because the classes behind one name (fused, CPU, torch's) differ in their defaults.
    let decay = options.weight_decay.or(left_to(host)).or(is_adam(name).then_some(0.0.into()));
    if let Some(decay) = decay {
        draft.set("weight_decay", "optimizer.params.weight_decay", decay.written(Value::Float))?;
    }
    if name.eq_ignore_ascii_case("adam") {
        // Left alone, DeepSpeed runs AdamW under this name.
        draft.set("optimizer", "optimizer.params.adam_w_mode", false)?;
    }
    let owned = ["lr", "betas", "eps", "weight_decay"].map(|key| (key, key));
    refuse_owned("optimizer_params", &options.optimizer_params, &owned)?;
    draft.extend("optimizer_params", "optimizer.params", &options.optimizer_params)
}

/// ZeRO takes few optimizers unless it is told to. Accelerate does that for an optimizer that the script passes.
fn admit_to_zero(options: &BuildOptions, target: &Target, draft: &mut ConfigDraft) -> Result<()> {
    let from_script = options.optimizer.is_none() && !target.is_under_accelerate();
    // Lamb scales each layer by its norm, and ZeRO's flat shards have no layers. That is for the user to allow.
    let needs_leave = |name: &str| !is_adam(name) && !name.eq_ignore_ascii_case("lamb");
    if options.stage > 0 && (from_script || options.optimizer.as_deref().is_some_and(needs_leave)) {
        draft.set("optimizer", "zero_allow_untested_optimizer", true)?;
    }
    if from_script && options.offload_optimizer != Device::None {
        draft.set("offload_optimizer", "zero_force_ds_cpu_optimizer", false)?;
    }
    Ok(())
}

fn write_scheduler(
    name: Option<&str>,
    options: &BuildOptions,
    host: Host,
    draft: &mut ConfigDraft,
) -> Result<()> {
    let decays = matches!(name, Some(LINEAR_DECAY | COSINE_DECAY));
    let when = format!("unless scheduler is \"{LINEAR_DECAY}\" or \"{COSINE_DECAY}\"");
    without_effect([("total_steps", options.total_steps.is_some() && !decays)], &when)?;
    let Some(name) = name else {
        return without_effect(
            [("scheduler_params", !options.scheduler_params.is_empty())],
            "without a scheduler",
        );
    };
    draft.set("scheduler", "scheduler.type", name)?;
    if decays || name == WARMUP {
        write_warmup(name, options, host, draft)?;
    } else {
        let when = format!("on {name}; give its arguments in scheduler_params");
        without_effect([("warmup_steps", options.warmup_steps.is_some())], &when)?;
        draft.set("scheduler_params", "scheduler.params", crate::Map::default())?;
    }
    if decays {
        let missing = || Error::config("total_steps", format!("{name} needs the number of optimizer steps"));
        let total = options.total_steps.or(left_to(host)).ok_or_else(missing)?;
        total.fixed().map(|steps| positive("total_steps", steps)).transpose()?;
        draft.set("total_steps", "scheduler.params.total_num_steps", total.written(Value::Int))?;
    }
    draft.extend("scheduler_params", "scheduler.params", &options.scheduler_params)
}

fn write_warmup(name: &str, options: &BuildOptions, host: Host, draft: &mut ConfigDraft) -> Result<()> {
    let owned =
        [("warmup_max_lr", "lr"), ("warmup_num_steps", "warmup_steps"), ("total_num_steps", "total_steps")];
    refuse_owned("scheduler_params", &options.scheduler_params, &owned)?;
    let steps = options.warmup_steps.or(left_to(host)).unwrap_or(0.into());
    if name == WARMUP && steps == Setting::Fixed(0) {
        return Err(Error::config("warmup_steps", format!("{WARMUP} only warms up, so it needs 1 or more")));
    }
    if name != COSINE_DECAY {
        draft.set("scheduler", "scheduler.params.warmup_min_lr", 0)?;
        draft.set("lr", "scheduler.params.warmup_max_lr", rate(options, host, name)?)?;
    }
    // DeepSpeed refuses 0, and would take 1000 for an absent key.
    draft.set(
        "warmup_steps",
        "scheduler.params.warmup_num_steps",
        steps.written(|steps| steps.max(1).into()),
    )?;
    draft.set("scheduler", "scheduler.params.warmup_type", "linear")
}
