//! From a DeepSpeed config, alone or under a launcher, to a launcher config for FSDP 2.

use super::{CHECKPOINTS, Conversion, optimizer, refusal, same_machines};
use crate::error::Result;
use crate::launch::Launch;
use crate::libraries::accelerate::{Launcher, keys as launcher_keys, when};
use crate::libraries::deepspeed::{Host, Settings, effective, keys};
use crate::map;
use crate::schema::{Key, KeyId, State, ValueType};
use crate::text::listing;
use crate::training::{Batching, Device, Dtype, FromScript, Fsdp, Sharding, Training};
use crate::value::{Map, Value};

/// The keys that the steps below carry over or speak of.
const HANDLED: [KeyId; 15] = [
    keys::CLIPPING,
    keys::FP16_ENABLED,
    keys::BF16_ENABLED,
    keys::AUTOCAST_ENABLED,
    keys::AUTOCAST_DTYPE,
    keys::STAGE,
    keys::OPTIMIZER_DEVICE,
    keys::PARAM_DEVICE,
    keys::OPTIMIZER_NVME_PATH,
    keys::PARAM_NVME_PATH,
    keys::GATHER_ON_SAVE,
    keys::MICS_SHARD_SIZE,
    keys::ALLOW_UNTESTED,
    keys::FORCE_CPU_OPTIMIZER,
    keys::ZERO,
];

/// What the loss of any other key means, by the start of its path. The first that matches counts.
const MEANINGS: [(&[&str], &str); 7] = [
    (
        &["fp16.fp16_master_weights", "bf16.bf16_master_weights", "bf16.bf16_optimizer_states"],
        "FSDP keeps the master weights and the optimizer in fp32, which takes more memory",
    ),
    (&["fp16."], "torch's GradScaler scales the loss, with its own settings"),
    (
        &["data_types.", "communication_data_type"],
        "FSDP sums and sends gradients in the dtype of mixed_precision",
    ),
    (
        &[
            "zero_optimization.zero_",
            "zero_optimization.zenflow",
            "zero_optimization.reflow",
            "zero_optimization.offload_optimizer.ratio",
            "zero_optimization.offload_optimizer.super_offload",
        ],
        "Accelerate's FSDP has no such feature, so memory and speed will differ",
    ),
    (&["zero_optimization.", "aio."], "FSDP has no such tuning; it gathers and reduces one layer at a time"),
    (
        &["activation_checkpointing."],
        "this tunes DeepSpeed's own checkpointing, and switches none on; use fsdp_activation_checkpointing",
    ),
    (
        &[
            "tensorboard.",
            "wandb.",
            "csv_monitor.",
            "comet.",
            "steps_per_print",
            "wall_clock_breakdown",
            "flops_profiler.",
            "comms_logger.",
        ],
        "DeepSpeed's logs end; the Trainer's report_to and logging_steps are the nearest",
    ),
];

pub(super) fn to_fsdp(launch: &Launch, settings: &Settings) -> Result<Conversion> {
    refuse_unconvertible(settings)?;
    let zero = Training::of_deepspeed(settings, FromScript::default())?;
    let (launcher, stage) = (launch.accelerate.as_ref(), zero.sharding.stage());
    let processes = zero.batch.processes.or_else(|| implied_processes(zero.batch));
    let config = match launcher {
        Some(launcher) => same_machines(launcher, "FSDP", &["deepspeed_config"]),
        None => map! { "compute_environment" => "LOCAL_MACHINE", "distributed_type" => "FSDP", "num_machines" => 1 }
            .with("num_processes", processes.map(Value::Int)),
    };
    let mut out = Conversion { config, ..Conversion::default() };
    if processes.is_none() {
        out.lose(
            "num_processes",
            "the number of processes is not known; give --world-size, or pass \
             --num_processes to accelerate launch",
        );
    }
    if launcher.is_none() && settings.host() == Host::DeepSpeed {
        out.lose("the script", "if it calls deepspeed.initialize, it must now use the Trainer or Accelerate");
    }
    write_precision(&zero, settings, &mut out)?;

    let device = if offloads(&zero) == [Device::None; 2] { Device::None } else { Device::Cpu };
    let mut fsdp = zero.clone();
    fsdp.sharding = Sharding::Fsdp(Fsdp { reshards_after_forward: stage == 3, ..Fsdp::default() });
    (fsdp.offload.optimizer, fsdp.checkpointing) = (device, None);
    out.config = out.config.with("fsdp_config", fsdp.fsdp_section().map(Value::Map));
    out.set(launcher_keys::FSDP_AUTO_WRAP_POLICY, "TRANSFORMER_BASED_WRAP")?;
    let saves_whole = stage < 3 || settings.is_on(keys::GATHER_ON_SAVE);
    out.set(
        launcher_keys::FSDP_STATE_DICT_TYPE,
        if saves_whole { "FULL_STATE_DICT" } else { "SHARDED_STATE_DICT" },
    )?;
    let loads_whole =
        launcher.and_then(|launcher| launcher.value(launcher_keys::ZERO3_INIT_FLAG)) == Some(&false.into());
    out.set(launcher_keys::FSDP_CPU_RAM_EFFICIENT_LOADING, stage == 3 && !loads_whole)?;

    describe_sharding(&zero, settings, processes, &mut out)?;
    hand_over_batch(zero.batch, settings, &mut out);
    optimizer::hand_over(settings, &mut out);
    name_the_rest(settings, &mut out);
    if let Some(launcher) = launcher {
        name_the_launchers_rest(launcher, &mut out);
    }
    out.lose("checkpoints", CHECKPOINTS);
    Ok(out)
}

fn refuse_unconvertible(settings: &Settings) -> Result<()> {
    for entry in settings.entries().iter().filter(|entry| settings.refuses(entry.key)) {
        if let (written, State::Bad(_)) = settings.read(entry) {
            let cause = format!("must be {}, not {written}", entry.key.expectation());
            return Err(refusal(&settings.origin(entry.key.id), cause));
        }
    }
    let experts = settings.is_on(keys::EXPERTS_ENABLED).then_some(keys::EXPERT_SIZE);
    let mut sizes = [keys::SEQUENCE_PARALLEL, keys::AUTOTP_SIZE].into_iter().chain(experts);
    match sizes.find(|id| settings.int(*id).is_some_and(|size| size > 1)) {
        Some(id) => Err(refusal(&settings.origin(id), "model parallelism cannot be converted")),
        None => Ok(()),
    }
}

/// The number of processes that three written batch numbers leave.
fn implied_processes(batch: Batching) -> Option<i64> {
    let (global, each) = (batch.global_batch?, batch.micro_batch?.checked_mul(batch.accumulation?)?);
    (global.checked_rem(each)? == 0).then(|| global / each)
}

fn offloads(zero: &Training) -> [Device; 2] {
    [zero.offload.optimizer, zero.offload.parameters]
}

fn write_precision(zero: &Training, settings: &Settings, out: &mut Conversion) -> Result<()> {
    let key = match (zero.precision.autocast, zero.precision.weights) {
        (Some(_), _) => keys::AUTOCAST_ENABLED,
        (_, Dtype::Fp16) => keys::FP16_ENABLED,
        _ => keys::BF16_ENABLED,
    };
    let (key, rounding) = (
        settings.origin(key),
        "FSDP keeps fp32 weights and computes under autocast, so losses differ by rounding",
    );
    if zero.open.precision {
        out.lose(
            key,
            format!("the script decides the precision, as with the Trainer's --bf16. In 16 bits, {rounding}"),
        );
        return Ok(());
    }
    if zero.precision.weights != Dtype::Fp32 {
        out.lose(key, rounding);
    }
    out.set(launcher_keys::MIXED_PRECISION, zero.mixed_precision())
}

fn describe_sharding(
    zero: &Training,
    settings: &Settings,
    processes: Option<i64>,
    out: &mut Conversion,
) -> Result<()> {
    let (at, stage) = (|id| settings.origin(id), zero.sharding.stage());
    if zero.open.sharding {
        let assumed =
            format!("an \"auto\" is taken as Accelerate fills it by default, which gives stage {stage}");
        out.lose(at(if settings.stage().is_none() { keys::STAGE } else { keys::ZERO }), assumed);
    }
    match stage {
        0 => out.lose(
            at(keys::STAGE),
            "FSDP 2 always shards; for whole replicas, as at stage 0, use distributed_type MULTI_GPU",
        ),
        1 | 2 => out.lose(
            at(keys::STAGE),
            format!(
                "unlike stage {stage}, FSDP 2 shards the weights too, and gathers them in each forward pass"
            ),
        ),
        _ => {}
    }
    if stage >= 2 && zero.batch.accumulation != Some(1) {
        let whole = "while it accumulates, FSDP holds whole gradients on every GPU, unless the Trainer's accelerator_config sets sync_each_batch";
        out.lose(at(keys::ACCUMULATION), whole);
    }
    let devices = [keys::OPTIMIZER_DEVICE, keys::PARAM_DEVICE].into_iter().zip(offloads(zero));
    for (id, device) in devices.filter(|(_, device)| *device != Device::None) {
        if device == Device::Nvme {
            out.lose(at(id), "FSDP cannot offload to nvme, so host memory must hold it all");
        }
        if offloads(zero).contains(&Device::None) {
            out.lose(
                at(id),
                "FSDP offloads the parameters, gradients and optimizer together, never one alone",
            );
        }
    }
    let group = settings
        .int(keys::MICS_SHARD_SIZE)
        .filter(|size| stage == 3 && *size > 0 && Some(*size) != processes);
    match (group, processes) {
        (Some(group), Some(processes)) if group > 1 && processes % group == 0 => {
            out.shard_within(group, processes)?
        }
        (Some(_), _) => out.lose(
            at(keys::MICS_SHARD_SIZE),
            "the shard size must divide the world size; all processes now share one copy",
        ),
        (None, _) => {}
    }
    Ok(())
}

fn hand_over_batch(batch: Batching, settings: &Settings, out: &mut Conversion) {
    let numbers = [
        (keys::MICRO_BATCH, "per_device_train_batch_size", batch.micro_batch),
        (keys::ACCUMULATION, "gradient_accumulation_steps", batch.accumulation),
    ];
    for (id, name, number) in numbers {
        out.hand_over(settings.origin(id), Map::default().with(name, number.map(Value::Int)));
    }
    if let (Some(global), None) = (batch.global_batch, batch.micro_batch.and(batch.accumulation)) {
        let product =
            format!("the script's micro batch, its accumulation and the processes must multiply to {global}");
        out.lose(settings.origin(keys::GLOBAL_BATCH), product);
    }
    // Also where the key is absent: DeepSpeed's default then holds, whatever the Trainer's argument says.
    let clipping = settings.number(keys::CLIPPING).map(Value::Float);
    out.hand_over(settings.origin(keys::CLIPPING), Map::default().with("max_grad_norm", clipping));
}

/// Names every other key that makes a difference to the run.
fn name_the_rest(settings: &Settings, out: &mut Conversion) {
    let is_handled = |key: &Key| {
        let top = key.path.split('.').next();
        HANDLED.contains(&key.id)
            || matches!(top, Some("optimizer" | "scheduler"))
            || key.kind == ValueType::Section && !key.removed && !key.section.counts_when_empty
    };
    let counting = settings
        .entries()
        .iter()
        .filter(|entry| !is_handled(entry.key) && effective::entry(settings, entry).is_some());
    let mut groups: Vec<(&str, Vec<String>)> = Vec::new();
    let mut add = |meaning, name: String| match groups.iter_mut().find(|(other, _)| *other == meaning) {
        Some((_, names)) => names.push(name),
        None => groups.push((meaning, vec![name])),
    };
    for key in counting.map(|entry| entry.key) {
        let known =
            MEANINGS.iter().find(|(starts, _)| starts.iter().any(|start| key.path.starts_with(start)));
        add(
            known.map_or("only DeepSpeed has this", |(_, meaning)| meaning),
            settings.origin(key.id).to_string(),
        );
    }
    for unknown in
        effective::unknown_keys(settings).filter(|unknown| !unknown.section.path.ends_with(".params"))
    {
        add("DeepSpeed does not read this, but the script may", settings.origin_of(unknown).to_string());
    }
    for (meaning, names) in groups {
        out.lose(listing(names, "and"), meaning);
    }
}

fn name_the_launchers_rest(launcher: &Launcher, out: &mut Conversion) {
    if launcher.holds(when::HOSTFILE) {
        let by_hand = "FSDP has no hostfile; run accelerate launch on each machine, with --machine_rank and --main_process_ip";
        out.lose(launcher.place_for(launcher_keys::DEEPSPEED_HOSTFILE), by_hand);
    }
    if let Some(experts) =
        launcher.schema.find("deepspeed_moe_layer_cls_names").and_then(|key| launcher.given(key.id))
    {
        out.lose(&experts.origin, "FSDP gathers each whole layer, so it needs no list of expert blocks");
    }
    if launcher.choice(launcher_keys::DYNAMO_BACKEND).is_some_and(|backend| backend != "NO") {
        out.lose(
            launcher.place_for(launcher_keys::DYNAMO_BACKEND),
            "the backend had no effect under DeepSpeed, and now compiles the model",
        );
    }
}
