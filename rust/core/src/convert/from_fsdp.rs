//! From a launcher config for FSDP, to version 2 or to ZeRO.

use super::{CHECKPOINTS, Conversion, same_machines, with_argument};
use crate::build::{BuildOptions, Device, Dtype, Host, build};
use crate::error::Result;
use crate::libraries::accelerate::{Launcher, keys, when};
use crate::map;
use crate::schema::{KeyId, Release};
use crate::value::{Map, Value};

/// The sharding that runs, in FSDP 1's words. Each version ignores the other's key.
fn strategy(launcher: &Launcher) -> (KeyId, &str) {
    if launcher.holds(when::FSDP_1) {
        return (
            keys::FSDP_SHARDING_STRATEGY,
            launcher.choice(keys::FSDP_SHARDING_STRATEGY).unwrap_or("FULL_SHARD"),
        );
    }
    let reshards = launcher.value(keys::FSDP_RESHARD_AFTER_FORWARD).is_none_or(Value::is_truthy);
    (keys::FSDP_RESHARD_AFTER_FORWARD, if reshards { "FULL_SHARD" } else { "SHARD_GRAD_OP" })
}

fn reshards(strategy: &str) -> bool {
    matches!(strategy, "FULL_SHARD" | "HYBRID_SHARD")
}

/// Whether a switch is on that `accelerate launch` turns on by default.
fn is_left_on(launcher: &Launcher, id: KeyId) -> bool {
    launcher.value(id).is_none_or(Value::is_truthy)
}

/// Upstream: `FullyShardedDataParallelPlugin.__post_init__` in Accelerate's utils/dataclasses.py.
pub(super) fn to_version_2(launcher: &Launcher) -> Result<Conversion> {
    let at = |id| launcher.place_for(id);
    let config = same_machines(launcher, "FSDP", &[]).with("fsdp_config", Some(Map::default().into()));
    let mut out = Conversion { config, ..Conversion::default() };
    let (strategy_key, strategy) = strategy(launcher);
    out.set(keys::FSDP_VERSION, 2)?;
    out.set(keys::FSDP_RESHARD_AFTER_FORWARD, reshards(strategy))?;
    match (strategy, launcher.machines(), launcher.world_size()) {
        ("NO_SHARD", ..) => out.lose(
            at(strategy_key),
            "FSDP 2 always shards; for whole replicas, as under NO_SHARD, use distributed_type MULTI_GPU",
        ),
        // On one machine there is one group, which is full sharding.
        ("FULL_SHARD" | "SHARD_GRAD_OP", ..) | (_, Some(1), _) => {}
        (_, Some(machines), Some(processes)) if processes > machines => {
            out.shard_within(processes / machines, processes)?;
            let fixed =
                "hybrid sharding is now a parallelism_config, whose sizes must follow the number of machines";
            out.lose(at(strategy_key), fixed);
        }
        _ => out.lose(
            at(strategy_key),
            "hybrid sharding needs several processes on each machine; all now share one copy",
        ),
    }

    // The two versions differ in this default.
    let state_dict = launcher.choice(keys::FSDP_STATE_DICT_TYPE).unwrap_or("FULL_STATE_DICT");
    let is_local = state_dict == "LOCAL_STATE_DICT";
    out.set(keys::FSDP_STATE_DICT_TYPE, if is_local { "SHARDED_STATE_DICT" } else { state_dict })?;
    if is_local {
        out.lose(at(keys::FSDP_STATE_DICT_TYPE), "FSDP 2 has no LOCAL_STATE_DICT, so it saves a sharded one");
    }

    let is_wrapped = launcher.choice(keys::FSDP_AUTO_WRAP_POLICY).is_some_and(|policy| policy != "NO_WRAP");
    let section = launcher.schema.key(keys::FSDP_CONFIG);
    for argument in launcher.keys_under(section).filter_map(|key| launcher.given(key.id)) {
        let (id, value) = (argument.key.id, argument.read.unwrap_or(argument.written));
        let difference = match id {
            keys::FSDP_VERSION | keys::FSDP_SHARDING_STRATEGY | keys::FSDP_STATE_DICT_TYPE => continue,
            keys::FSDP_RESHARD_AFTER_FORWARD => {
                let written = argument.written.to_string().to_uppercase();
                let agrees =
                    written.trim_matches('"') == strategy || value.as_bool() == Some(reshards(strategy));
                (!agrees)
                    .then(|| format!("FSDP 1 ignored this key and ran {strategy}, which is what is kept"))
            }
            keys::FSDP_FORWARD_PREFETCH => {
                value.is_truthy().then(|| "Accelerate has no such setting for FSDP 2".to_owned())
            }
            keys::FSDP_USE_ORIG_PARAMS => {
                (!value.is_truthy()).then(|| "FSDP 2 always keeps the model's own parameters".to_owned())
            }
            keys::FSDP_SYNC_MODULE_STATES => continue,
            _ if argument.key.name.starts_with("fsdp_backward_prefetch") => (value.as_text()
                != Some("BACKWARD_PRE"))
            .then(|| "FSDP 2 always prefetches as BACKWARD_PRE does, which holds one more layer".to_owned()),
            keys::FSDP_ACTIVATION_CHECKPOINTING if value.is_truthy() && !is_wrapped => {
                Some("FSDP 2 checkpoints only under a wrap policy; set fsdp_auto_wrap_policy".to_owned())
            }
            _ => {
                out.set(id, argument.written.clone())?;
                continue;
            }
        };
        if let Some(difference) = difference {
            out.lose(&argument.origin, difference);
        }
    }
    if is_left_on(launcher, keys::FSDP_SYNC_MODULE_STATES)
        && !is_left_on(launcher, keys::FSDP_CPU_RAM_EFFICIENT_LOADING)
    {
        let unsynced =
            "FSDP 2 copies rank 0's weights only under fsdp_cpu_ram_efficient_loading; seed every rank alike";
        out.lose(at(keys::FSDP_SYNC_MODULE_STATES), unsynced);
    }
    if launcher.holds(when::WRAP_BY_SIZE) {
        let other_units =
            "FSDP 2 also counts the parameters that smaller units hold, so it wraps more modules";
        out.lose(at(keys::FSDP_MIN_NUM_PARAMS), other_units);
    }
    for unknown in launcher.unknown_keys().iter().filter(|unknown| unknown.section.id == keys::FSDP_CONFIG) {
        out.lose(launcher.origin_of(unknown), "Accelerate does not read this key, so it is left out");
    }
    Ok(out)
}

pub(super) fn to_zero(launcher: &Launcher, release: Release) -> Result<Conversion> {
    let at = |id| launcher.place_for(id);
    let (strategy_key, strategy) = strategy(launcher);
    let stage = if strategy == "NO_SHARD" { 0 } else { 2 + i64::from(reshards(strategy)) };
    let offloads = launcher.is_set_on(keys::FSDP_OFFLOAD_PARAMS);
    let device = |applies: bool| if offloads && applies { Device::Cpu } else { Device::None };
    let mixed = [Dtype::Bf16, Dtype::Fp16]
        .into_iter()
        .find(|dtype| launcher.choice(keys::MIXED_PRECISION) == Some(dtype.name()));
    let saves_whole = launcher
        .choice(keys::FSDP_STATE_DICT_TYPE)
        .map_or(launcher.holds(when::FSDP_1), |kind| kind == "FULL_STATE_DICT");
    let config = build(&BuildOptions {
        host: Some(Host::Transformers),
        deepspeed: Some(release.asked.to_string()),
        // Without mixed precision in the file, the script's still applies, as it does with "auto".
        precision: mixed.map(Into::into),
        stage,
        offload_optimizer: device(stage > 0),
        offload_params: device(stage == 3),
        gather_on_save: (stage == 3).then_some(saves_whole),
        ..BuildOptions::default()
    })?;
    let mut out =
        Conversion { config, launcher: Some(zero_launcher(launcher, stage)?), ..Conversion::default() };

    if stage == 2 {
        out.lose(at(strategy_key), "ZeRO stage 2 keeps whole weights on every GPU, also between steps");
    }
    let replicas = launcher.int_or(keys::DP_REPLICATE_SIZE, 1).filter(|_| launcher.holds(when::DEVICE_MESH));
    let is_hybrid = strategy.starts_with("HYBRID") && launcher.machines() != Some(1);
    if is_hybrid || replicas.is_some_and(|count| count > 1) {
        let over_all = "ZeRO shards over all processes, so more crosses the network; zero_hpz_partition_size is the nearest";
        out.lose(at(if is_hybrid { strategy_key } else { keys::DP_REPLICATE_SIZE }), over_all);
    }
    match stage {
        0 if offloads => out.lose(at(keys::FSDP_OFFLOAD_PARAMS), "ZeRO offloads nothing at stage 0"),
        2 if offloads => {
            out.lose(at(keys::FSDP_OFFLOAD_PARAMS), "below stage 3, ZeRO offloads only the optimizer")
        }
        _ => {}
    }
    match mixed {
        Some(dtype) => {
            // The Trainer refuses a config whose precision differs from its own.
            out.hand_over(at(keys::MIXED_PRECISION), map! { dtype.name() => true });
            let rounding = "ZeRO casts the whole model to 16 bits and uses no autocast, so losses differ by rounding";
            out.lose(at(keys::MIXED_PRECISION), rounding);
        }
        None => out.lose(
            at(keys::MIXED_PRECISION),
            "without it FSDP trains in the dtype that the model is loaded in; ZeRO's optimizer keeps fp32 weights",
        ),
    }
    if launcher.is_set_on(keys::FSDP_ACTIVATION_CHECKPOINTING) {
        out.hand_over(at(keys::FSDP_ACTIVATION_CHECKPOINTING), map! { "gradient_checkpointing" => true });
    }
    if launcher.is_set_on(keys::FSDP_ACTIVATION_CHECKPOINTING_OFFLOAD) {
        out.lose(at(keys::FSDP_ACTIVATION_CHECKPOINTING_OFFLOAD), "the checkpoints stay on the GPU");
    }
    let chooses_units = [keys::FSDP_TRANSFORMER_LAYER_CLS_TO_WRAP, keys::FSDP_MIN_NUM_PARAMS];
    for argument in chooses_units
        .into_iter()
        .filter_map(|id| launcher.given(id))
        .filter(|each| launcher.is_read(each.key))
    {
        out.lose(&argument.origin, "ZeRO has no units to choose; stage 3 gathers each module as it runs");
    }
    if let Some(ignored) = launcher.schema.find("fsdp_ignored_modules").and_then(|key| launcher.given(key.id))
    {
        out.lose(&ignored.origin, "ZeRO shards these modules too");
    }
    if launcher.choice(keys::DYNAMO_BACKEND).is_some_and(|backend| backend != "NO") {
        out.lose(at(keys::DYNAMO_BACKEND), "the launcher does not pass it on under DeepSpeed");
    }
    let clips = "DeepSpeed now clips, to the Trainer's max_grad_norm; under Accelerate alone it takes 1.0, whatever the script asks";
    out.lose("gradient_clipping", clips);
    out.lose("checkpoints", CHECKPOINTS);
    Ok(out)
}

/// Beside a DeepSpeed file, Accelerate refuses `mixed_precision`.
fn zero_launcher(launcher: &Launcher, stage: i64) -> Result<Map> {
    let dropped =
        ["fsdp_config", "parallelism_config", "dynamo_config", "dynamo_backend", "mixed_precision", "fp16"];
    let mut config = same_machines(launcher, "DEEPSPEED", &dropped);
    config = config.with("deepspeed_config", Some(Map::default().into()));
    if stage == 3 {
        config = with_argument(
            &config,
            keys::ZERO3_INIT_FLAG,
            is_left_on(launcher, keys::FSDP_CPU_RAM_EFFICIENT_LOADING),
        )?;
    }
    match launcher.machines() {
        Some(1) => Ok(config),
        // As under FSDP, each machine runs the command. Accelerate's default needs a hostfile.
        _ => with_argument(&config, keys::DEEPSPEED_MULTINODE_LAUNCHER, "standard"),
    }
}
