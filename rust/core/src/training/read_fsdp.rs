//! Reads FSDP's settings: from Accelerate's launcher, the Trainer's arguments, or an Axolotl recipe.

use super::from_launch::{decisive, refusal};
use super::stated::{Stated, is_on};
use super::{Device, Dtype, Fsdp, Offload, Open, Precision, Sharding, Training, Wrapping};
use crate::error::{Error, Result};
use crate::launch::Launch;
use crate::libraries::accelerate::{Launcher, keys, when};
use crate::libraries::recipes::Framework;
use crate::libraries::transformers::changes;
use crate::libraries::transformers::fsdp::TrainerFsdp;
use crate::value::{Map, Value};
use crate::version::Version;

/// The first release of Accelerate in which FSDP 2 makes units of the embedding and of the output layer.
///
/// `utils/fsdp_utils.py`, `fsdp2_prepare_model`.
const ENDS_WRAPPED: Version = Version(1, 14, 0);

/// What a launch says of FSDP.
struct Said {
    fsdp: Fsdp,
    offloads: bool,
    checkpoints: bool,
}

/// `plain` under FSDP, if the launch asks for that.
pub(super) fn under_fsdp(plain: Training, launch: &Launch) -> Result<Training> {
    let launcher = launch.accelerate.as_deref().filter(|launcher| launcher.holds(when::FSDP));
    let mut stated = Stated::of(launch);
    let of_launcher = launcher.map(of_launcher).transpose()?;
    let is_axolotl = launch.recipe.as_deref().is_some_and(|recipe| recipe.framework == Framework::Axolotl);
    let of_trainer = launch.trainer.as_deref().and_then(|arguments| {
        let own = TrainerFsdp::of(arguments, launch.trainer_files.fsdp_config.as_ref())?;
        Some((own, arguments.since(changes::FSDP_2_BY_DEFAULT)))
    });
    let Said { mut fsdp, offloads, checkpoints } = match (of_trainer, of_launcher) {
        (Some(_), _) if is_axolotl => of_axolotl(&mut stated)?,
        (Some((own, is_recent)), under) if own.is_on("version").is_some() => {
            of_arguments(&own, is_recent, under)?
        }
        (_, Some(said)) => said,
        (Some(_), None) => {
            return Err(Error::config("fsdp_config", "the Trainer's settings of FSDP are not known"));
        }
        (None, None) => return Ok(plain),
    };
    let is_recent =
        launch.accelerate.as_deref().is_none_or(|launcher| launcher.schema.version >= ENDS_WRAPPED);
    fsdp.wraps_ends = fsdp.version == 2 && is_recent;
    let syncs = |config: Map| config.at("gradient_accumulation_kwargs.sync_each_batch").is_some_and(is_on);
    fsdp.reduces_every_pass = stated.section(&["accelerator_config"]).is_some_and(syncs);
    if let (true, None, Some(processes), Some(&nodes)) =
        (fsdp.is_hybrid, fsdp.shard_group, launch.world_size(), launch.processes.nodes.value())
    {
        fsdp.shard_group = Some((processes / nodes.max(1)).max(1));
    }

    let device = if offloads { Device::Cpu } else { Device::None };
    let mixed = plain.precision.autocast;
    Ok(Training {
        // Under mixed precision Accelerate casts the trained weights up to fp32. Otherwise they stay as loaded.
        precision: mixed.map_or(Precision::uniform(Dtype::Bf16), Precision::mixed),
        open: Open { precision: mixed.is_none(), ..plain.open },
        sharding: Sharding::Fsdp(fsdp),
        offload: Offload { optimizer: device, parameters: device, ..Offload::default() },
        checkpointing: if checkpoints { Some(true) } else { plain.checkpointing },
        is_reentrant: checkpoints.then_some(false),
        ..plain
    })
}

fn of_launcher(launcher: &Launcher) -> Result<Said> {
    let flag = |id| decisive(launcher, id).map(|value| value.map(Value::is_truthy));
    let text = |id| decisive(launcher, id).map(|value| value.and_then(Value::as_text));
    let number = |id| decisive(launcher, id).map(|value| value.and_then(Value::as_whole));
    if flag(keys::FSDP_ACTIVATION_CHECKPOINTING_OFFLOAD)? == Some(true) {
        let cause = "offloaded activations are not covered by the memory estimate";
        return Err(refusal(launcher, keys::FSDP_ACTIVATION_CHECKPOINTING_OFFLOAD, cause));
    }
    let mut fsdp = Fsdp { version: number(keys::FSDP_VERSION)?.unwrap_or(1), ..Fsdp::default() };
    if fsdp.version == 1 {
        fsdp.shard_by(text(keys::FSDP_SHARDING_STRATEGY)?.unwrap_or_default());
        fsdp.prefetches_forward = flag(keys::FSDP_FORWARD_PREFETCH)? == Some(true);
        fsdp.prefetches_backward = text(keys::FSDP_BACKWARD_PREFETCH)?.is_some_and(is_early);
    } else {
        fsdp.reshards_after_forward = flag(keys::FSDP_RESHARD_AFTER_FORWARD)?.unwrap_or(true);
        if launcher.holds(when::DEVICE_MESH) && number(keys::DP_REPLICATE_SIZE)?.is_some_and(|size| size > 1)
        {
            (fsdp.is_hybrid, fsdp.shard_group) =
                (true, Some(number(keys::DP_SHARD_SIZE)?.unwrap_or(1).max(1)));
        }
    }
    let policy = text(keys::FSDP_AUTO_WRAP_POLICY)?.unwrap_or_default();
    let least = if policy == "SIZE_BASED_WRAP" { number(keys::FSDP_MIN_NUM_PARAMS)? } else { None };
    fsdp.wrapping = wrapping(policy, least.map(|least| least as f64));
    Ok(Said {
        fsdp,
        offloads: flag(keys::FSDP_OFFLOAD_PARAMS)? == Some(true),
        checkpoints: flag(keys::FSDP_ACTIVATION_CHECKPOINTING)? == Some(true),
    })
}

/// Recent releases of the Trainer make Accelerate's plugin themselves. Older ones change what the launcher has set.
fn of_arguments(own: &TrainerFsdp, is_recent: bool, launcher: Option<Said>) -> Result<Said> {
    let setting = |name: &str| own.setting(name).map(|(value, _)| value);
    if setting("xla").is_some_and(|value| is_on(&value)) {
        return Err(Error::config("fsdp_config.xla", "TPUs are not covered by the memory estimate"));
    }
    let unset = Fsdp { version: if is_recent { 2 } else { 1 }, wrapping: Wrapping::Whole, ..Fsdp::default() };
    let mut said =
        launcher.filter(|_| !is_recent).unwrap_or(Said { fsdp: unset, offloads: false, checkpoints: false });
    own.words.iter().for_each(|word| said.fsdp.shard_by(word));
    said.offloads |= own.words.contains(&"offload");
    let least = setting("min_num_params").and_then(|least| least.as_number());
    if own.wraps_by_class() {
        said.fsdp.wrapping = Wrapping::Layers;
    } else if !is_recent && own.words.contains(&"auto_wrap") {
        said.fsdp.wrapping = wrapping("SIZE_BASED_WRAP", least);
    }
    said.lay(&setting, is_recent);
    Ok(said)
}

fn of_axolotl(stated: &mut Stated) -> Result<Said> {
    let config = stated.section(&["fsdp_config"]).unwrap_or_default();
    let version = stated.number(&["fsdp_version"], "").map_or(1, |version| version as i64);
    let fsdp = Fsdp { version, wrapping: Wrapping::Whole, ..Fsdp::default() };
    let mut said = Said { fsdp, offloads: false, checkpoints: false };
    for word in stated.names(&["fsdp"], "") {
        said.fsdp.shard_by(&word);
        if word == "auto_wrap" {
            said.fsdp.wrapping = Wrapping::Layers;
        }
    }
    said.lay(&|name| config.get(name).or(config.get(&format!("fsdp_{name}"))).cloned(), true);
    match stated.uncovered.first() {
        Some(unread) => Err(unread.error()),
        None => Ok(said),
    }
}

impl Said {
    /// Lays the keys of an `fsdp_config` over this. Only recent readers take the policy and offloading from it.
    fn lay(&mut self, setting: &dyn Fn(&str) -> Option<Value>, is_recent: bool) {
        let text = |name| Some(setting(name)?.as_text()?.to_ascii_uppercase());
        let switch = |name| setting(name).map(|value| is_on(&value));
        let fsdp = &mut self.fsdp;
        fsdp.version = setting("version").and_then(|version| version.as_whole()).unwrap_or(fsdp.version);
        fsdp.prefetches_forward = switch("forward_prefetch").unwrap_or(fsdp.prefetches_forward);
        fsdp.prefetches_backward =
            text("backward_prefetch").map_or(fsdp.prefetches_backward, |when| is_early(&when));
        self.checkpoints = switch("activation_checkpointing").unwrap_or(self.checkpoints);
        if fsdp.version == 2 {
            fsdp.reshards_after_forward =
                switch("reshard_after_forward").unwrap_or(fsdp.reshards_after_forward);
        } else if let Some(strategy) =
            text("reshard_after_forward").or(text("sharding_strategy")).filter(|_| is_recent)
        {
            fsdp.shard_by(&strategy);
        }
        if is_recent {
            self.offloads |= switch("cpu_offload").or(switch("offload_params")) == Some(true);
            let least = setting("min_num_params").and_then(|least| least.as_number());
            fsdp.wrapping = text("auto_wrap_policy").map_or(fsdp.wrapping, |policy| wrapping(&policy, least));
        }
    }
}

impl Fsdp {
    /// Takes one of FSDP 1's sharding strategies. Any other word changes nothing.
    fn shard_by(&mut self, strategy: &str) {
        (self.is_hybrid, self.reshards_after_forward, self.shard_group) =
            match strategy.to_ascii_uppercase().as_str() {
                "FULL_SHARD" => (false, true, None),
                "SHARD_GRAD_OP" => (false, false, None),
                "NO_SHARD" => (false, false, Some(1)),
                "HYBRID_SHARD" => (true, true, None),
                "HYBRID_SHARD_ZERO2" => (true, false, None),
                _ => return,
            };
    }
}

/// Whether a `backward_prefetch` gathers the next unit before the one in hand is freed.
fn is_early(prefetch: &str) -> bool {
    prefetch.eq_ignore_ascii_case("BACKWARD_PRE")
}

fn wrapping(policy: &str, least: Option<f64>) -> Wrapping {
    match (policy, least) {
        ("TRANSFORMER_BASED_WRAP", _) => Wrapping::Layers,
        ("SIZE_BASED_WRAP", Some(least)) if least >= 1.0 => Wrapping::Size(least as u64),
        _ => Wrapping::Whole,
    }
}
