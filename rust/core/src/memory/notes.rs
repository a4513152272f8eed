//! What an estimate rests on, in sentences.

use super::options::Attention;
use super::size::format_size;
use super::verdict::{USUAL_RESERVE, USUAL_SHARE};
use super::workload::Workload;
use crate::training::{Device, Sharding, Training, Undescribed, Wrapping};

impl Workload {
    /// What is measured and what is an allowance, in sentences.
    pub fn basis(&self) -> Vec<String> {
        let measured = if self.is_states_only() {
            "Model states only: a parameter count says nothing of activations, so the run needs more than this."
        } else {
            "Model states and activations match the tensors measured on a CPU; ZeRO's buffers are at their fullest."
        };
        let reserve = match self.reserve {
            Some(bytes) => format!("{}, as given", format_size(bytes)),
            None => {
                format!("{} and {}% of the tensors", format_size(USUAL_RESERVE as u64), USUAL_SHARE * 100.0)
            }
        };
        vec![
            measured.to_owned(),
            format!("The reserve is an allowance for the CUDA context and fragmentation: {reserve}."),
            "Nothing was run on a GPU.".to_owned(),
        ]
    }

    pub(super) fn model_notes(&self, run: &Training) -> Vec<String> {
        let (model, forward) = (self.model(), &self.forward);
        let Some(shape) = &self.shape else { return Vec::new() };
        let class = model.at("architectures.0").and_then(|class| class.as_text());
        let has_other_head = class.is_some_and(|class| {
            !["CausalLM", "LMHeadModel", "ConditionalGeneration"].iter().any(|end| class.ends_with(end))
        });
        let mut notes = chosen([
            (
                shape.has_attention_dropout() && forward.attention != Attention::Eager,
                "Attention dropout is allowed nothing: CUDA's fused kernels keep no mask.",
            ),
            (
                forward.attention == Attention::Flash,
                "Flash attention is unmeasured on a CPU, and counted as SDPA without a mask.",
            ),
            (
                run.quantization.is_some() && shape.under(run.transformers).has_joined_experts(),
                "Experts are not quantized: bitsandbytes takes only linear layers, and these are none.",
            ),
            (
                run.liger.is_some_and(|liger| shape.patches(liger).is_none()),
                "Liger has no kernels for this type of model here, so its layers are counted as they are.",
            ),
            (
                has_other_head,
                "The model is counted as a causal language model, whatever head its config names.",
            ),
            (
                model.get("quantization_config").is_some_and(|config| !config.is_null()),
                "The model's own quantization_config is not read; the quantization keyword alone counts.",
            ),
        ]);
        notes.extend(shape.notes(forward.attention == Attention::Sdpa, self.leaves_out_images));
        notes.extend(self.ensure_runnable().err().map(|error| format!("The model would not run ({error}).")));
        notes
    }
}

pub(super) fn training_notes(training: &Training, gpus_per_node: u64) -> Vec<String> {
    let offloads = [training.offload.optimizer, training.offload.parameters];
    let is_zero = matches!(training.sharding, Sharding::Zero(_));
    let fsdp = if let Sharding::Fsdp(fsdp) = training.sharding { Some(fsdp) } else { None };
    let host =
        format!("Host memory is for {gpus_per_node} ranks on a node, without loading the model or the data.");
    chosen([
        (
            training.open.sharding,
            "An \"auto\" stage is counted as 2 and an \"auto\" device as none, as Accelerate fills them.",
        ),
        (
            fsdp.is_some() && training.batch.accumulation.is_none(),
            "Gradients are taken not to accumulate; if they do, FSDP holds them whole.",
        ),
        (
            fsdp.is_some_and(|fsdp| !fsdp.reduces_every_pass) && training.batch.accumulation > Some(1),
            "While gradients accumulate, FSDP holds them whole; the Trainer's sync_each_batch keeps them sharded.",
        ),
        (
            fsdp.is_some_and(|fsdp| fsdp.wrapping == Wrapping::Whole) && training.adapters.is_none(),
            "Without a wrap policy, FSDP gathers all the layers at once.",
        ),
        (
            training.quantization.is_some() && training.sharding.splits_weights(),
            "The 4-bit weights are taken to be stored as floats (bnb_4bit_quant_storage), so that they are sharded.",
        ),
        (
            training.optimizer.is_paged,
            "The paged optimizer's states count as host memory, although they stay on the GPU while it has room.",
        ),
        (is_zero && training.adapters.is_some(), "Adapters are counted in the model's precision."),
        (
            training.offload.optimizer == Device::Cpu && is_zero && training.offload.optimizer_share < 1.0,
            "The offload ratio is rounded to whole sub-groups, so it may do nothing unless sub_group_size is small.",
        ),
        (training.open.precision, "The config leaves the precision open, and it is counted as 16-bit."),
        (
            training.batch.micro_batch.is_none(),
            "The config leaves the micro batch open, and it is counted as 1.",
        ),
        (!training.optimizer.is_known, "The optimizer's states are not known, and are counted as Adam's."),
        (
            is_zero && training.precision.autocast.is_some(),
            "Autocast is unmeasured: activations are counted in fp32, with 16-bit casts of the weights.",
        ),
        (
            is_zero && training.sharding.stage() == 3,
            "ZeRO-3 is taken to shard the model while it is loaded, as under zero.Init.",
        ),
        (offloads.iter().any(|offload| *offload != Device::None), &host),
        (offloads.contains(&Device::Nvme), "NVMe offload is unmeasured."),
        (
            training.assumes_fp32_weights(),
            "The weights are counted in fp32; if the script loads them in 16 bits, give dtype.",
        ),
    ])
}

pub(super) fn undescribed_notes(config: Undescribed, checkpoints: bool) -> Vec<String> {
    chosen([
        (
            config.tunes_checkpointing && !checkpoints,
            "The activation_checkpointing section switches nothing on; if the script does, say checkpointing=True.",
        ),
        (config.quantizes_frozen_weights, "Frozen weights are counted as if they were not quantized."),
        (
            config.changes_schedule,
            "What ZenFlow, Reflow, SuperOffload and DeepCompile change is not counted.",
        ),
    ])
}

fn chosen<const N: usize>(notes: [(bool, &str); N]) -> Vec<String> {
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect()
}
