//! A footprint for people: with the parameter count, the node's memory, and what it rests on.

use std::path::Path;

use super::engine::{Engine, Offload, Wrapper};
use super::fields::Fields;
use super::file::with_content;
use super::footprint::{CONTEXT, FRAGMENTATION, Footprint};
use super::size::format_size;
use super::workload::{Attention, Workload};
use crate::error::{Error, Result};
use crate::launch::FileKind;
use crate::libraries::deepspeed::batch::positive;
use crate::libraries::deepspeed::{Host, Settings, Target, keys};
use crate::schema::{KeyId, Release};
use crate::value::{Map, Value};

const UNCOUNTED: [KeyId; 4] = [keys::ZENFLOW, keys::REFLOW, keys::SUPER_OFFLOAD, keys::DEEPCOMPILE];

/// The memory of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Estimate {
    /// All the parameters, adapters included.
    pub parameters: u64,
    /// Those that are trained.
    pub trainable_parameters: u64,
    /// The bytes of one rank.
    pub rank: Footprint,
    /// The bytes that offloading puts in one node's host memory.
    pub host_memory: u64,
    /// Whether only a parameter count was known, so that activations are left out.
    pub states_only: bool,
    /// What is measured, what is an allowance, and what was assumed.
    pub notes: Vec<String>,
}

/// The most ranks that are taken to share a node, unless told.
const USUAL_NODE: i64 = 8;

/// The memory of a workload under a DeepSpeed config. A config with `"auto"` is read as its host would read it.
pub fn estimate(
    workload: &Workload,
    config: &Map,
    release: Release,
    world_size: i64,
    gpus_per_node: Option<i64>,
) -> Result<Estimate> {
    positive("world_size", world_size)?;
    let node = gpus_per_node.unwrap_or(world_size.min(USUAL_NODE));
    if gpus_per_node.is_some() && world_size % positive("gpus_per_node", node)? != 0 {
        return Err(Error::config(
            "gpus_per_node",
            format!("{node} does not divide the world size of {world_size}"),
        ));
    }
    if FileKind::of(config) == FileKind::Launcher {
        return Err(Error::config("config", "is an Accelerate launcher file; give the DeepSpeed config"));
    }
    let host = Host::inferred(config, release.schema)[0];
    let settings = Settings::new(config, Target::new(release, host, Some(world_size)));
    let mut engine = Engine::read(&settings, workload)?;
    if let Some(given) = workload.micro_batch.filter(|given| *given != engine.micro_batch) {
        let cause = format!("{given} differs from the config's, which is {}", engine.micro_batch);
        return Err(Error::config("micro_batch", cause));
    }
    engine.accumulates |= engine.open.accumulation;

    let mut estimate = workload.estimate(&engine, node as u64);
    let is_stage_3 = engine.wrapper == Wrapper::Stage3;
    estimate.notes.extend(chosen([
        (
            settings.has(keys::CHECKPOINTING) && !workload.checkpointing(),
            "The activation_checkpointing section switches nothing on; if the script does, say checkpointing=True.",
        ),
        (
            is_stage_3 && settings.is_on(keys::QUANTIZED_FROZEN_WEIGHTS),
            "Frozen weights are counted as if they were not quantized.",
        ),
        (
            UNCOUNTED.iter().any(|feature| settings.written(*feature).is_some_and(Value::is_truthy)),
            "What ZenFlow, Reflow, SuperOffload and DeepCompile change is not counted.",
        ),
    ]));
    Ok(estimate)
}

/// As [`estimate`], with the config read from a file. A fault in it names the file and the line.
pub fn estimate_file(
    workload: &Workload,
    path: &Path,
    release: Release,
    world_size: i64,
    gpus_per_node: Option<i64>,
) -> Result<Estimate> {
    let arguments = ["world_size", "gpus_per_node", "micro_batch"];
    with_content(path, &arguments, |config| estimate(workload, config, release, world_size, gpus_per_node))
}

impl Workload {
    /// The memory of a run with this many ranks on each node.
    pub fn estimate(&self, engine: &Engine, gpus_per_node: u64) -> Estimate {
        let rank = self.footprint(engine);
        let mut notes = self.basis();
        notes.extend(self.model_notes());
        notes.extend(engine_notes(engine, gpus_per_node));
        Estimate {
            parameters: self.parameters.total,
            trainable_parameters: self.parameters.trainable,
            host_memory: rank.host.saturating_mul(gpus_per_node),
            rank,
            states_only: self.is_states_only(),
            notes,
        }
    }

    /// What is measured and what is an allowance, in sentences.
    pub fn basis(&self) -> Vec<String> {
        let measured = if self.is_states_only() {
            "Model states only: a parameter count says nothing of activations, so the run needs more than this."
        } else {
            "Model states and activations match the tensors measured on a CPU; ZeRO's buffers are at their fullest."
        };
        let reserve = match self.reserve {
            Some(bytes) => format!("{}, as given", format_size(bytes)),
            None => format!("{} and {}% of the tensors", format_size(CONTEXT as u64), FRAGMENTATION * 100.0),
        };
        vec![
            measured.to_owned(),
            format!("The reserve is an allowance for the CUDA context and fragmentation: {reserve}."),
            "Nothing was run on a GPU.".to_owned(),
        ]
    }

    fn model_notes(&self) -> Vec<String> {
        let (model, training) = (Fields(self.model()), &self.training);
        let Some(shape) = &self.shape else { return Vec::new() };
        let class = model.get("architectures.0").and_then(|class| class.as_text());
        let has_other_head =
            class.is_some_and(|class| !class.ends_with("CausalLM") && !class.ends_with("LMHeadModel"));
        let mut notes = chosen([
            (
                shape.attention_dropout && training.attention != Attention::Eager,
                "Attention dropout is allowed nothing: CUDA's fused kernels keep no mask.",
            ),
            (
                training.attention == Attention::Flash,
                "Flash attention is unmeasured, and counted as SDPA without a mask.",
            ),
            (training.lora.is_some(), "Adapters are counted in the model's precision."),
            (
                has_other_head,
                "The model is counted as a causal language model, whatever head its config names.",
            ),
            (
                model.get("quantization_config").is_some(),
                "The weights are counted as if they were not quantized.",
            ),
        ]);
        notes.extend(self.ensure_runnable().err().map(|error| format!("The model would not run ({error}).")));
        notes
    }
}

fn engine_notes(engine: &Engine, gpus_per_node: u64) -> Vec<String> {
    let offloads = [engine.optimizer_offload, engine.parameter_offload];
    let host =
        format!("Host memory is for {gpus_per_node} ranks on a node, without loading the model or the data.");
    chosen([
        (
            engine.open.layout,
            "An \"auto\" stage is counted as 2 and an \"auto\" device as none, as Accelerate fills them.",
        ),
        (engine.open.precision, "The config leaves the precision open, and it is counted as 16-bit."),
        (engine.open.micro_batch, "The config leaves the micro batch open, and it is counted as 1."),
        (!engine.optimizer.is_known, "The optimizer's states are not known, and are counted as Adam's."),
        (
            engine.autocasts,
            "Autocast is unmeasured: activations are counted in fp32, with 16-bit casts of the weights.",
        ),
        (
            engine.wrapper == Wrapper::Stage3,
            "ZeRO-3 is taken to shard the model while it is loaded, as under zero.Init.",
        ),
        (offloads.iter().any(|offload| *offload != Offload::None), &host),
        (
            offloads.iter().any(|offload| matches!(offload, Offload::Nvme { .. })),
            "NVMe offload is unmeasured.",
        ),
    ])
}

fn chosen<const N: usize>(notes: [(bool, &str); N]) -> Vec<String> {
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect()
}
