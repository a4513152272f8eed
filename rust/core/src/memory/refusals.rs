//! Combinations that the libraries refuse, or that the estimate does not cover.

use crate::error::{Error, Result};
use crate::training::{Device, Dtype, Quantization, Sharding, Storage, Training};

/// `is_counted` says that only a parameter count is known of the model.
pub(super) fn refuse_impossible(run: &Training, is_counted: bool) -> Result<()> {
    run.uncovered.first().map_or(Ok(()), |uncovered| Err(uncovered.error()))?;
    let fsdp = if let Sharding::Fsdp(fsdp) = run.sharding { Some(fsdp) } else { None };
    let is_plain = matches!(run.sharding, Sharding::OneProcess | Sharding::Replicas);
    let (is_full, storage) = (run.adapters.is_none(), run.optimizer.storage);
    let is_of_bitsandbytes = matches!(storage, Storage::Fp32 | Storage::EightBit);
    let refusals = [
        (
            run.quantization.is_some() && is_full,
            "quantization",
            "quantized weights cannot be trained, so the Trainer refuses them without adapters; give lora_rank",
        ),
        (
            is_counted && (run.frozen.embeddings || run.frozen.head || run.frozen.layers > 0),
            "frozen",
            "frozen parts cannot be sized from a parameter count alone",
        ),
        (
            run.kbit_upcast && is_full,
            "kbit_upcast",
            "PEFT's preparation freezes every weight, so nothing is trained without adapters; give lora_rank",
        ),
        (
            run.quantization == Some(Quantization::Int8) && run.sharding.splits_weights(),
            "quantization",
            "FSDP and ZeRO stage 3 cannot shard int8 weights; 4-bit weights can be stored as floats, which they can",
        ),
        (
            run.kbit_upcast && run.quantization.is_some() && fsdp.is_some_and(|fsdp| fsdp.version == 1),
            "kbit_upcast",
            "FSDP 1 needs one dtype in a layer, and this puts fp32 norms beside the quantized weights",
        ),
        (
            is_plain
                && is_full
                && !run.upcasts_trained
                && run.loaded == Some(Dtype::Fp16)
                && run.precision.autocast == Some(Dtype::Fp16),
            "dtype",
            "torch's loss scaler refuses fp16 gradients; load the weights in fp32, or train adapters",
        ),
        (
            fsdp.is_some_and(|fsdp| fsdp.version == 2) && storage != Storage::LikeWeights,
            "optimizer",
            "Adafactor and the optimizers of bitsandbytes cannot update the distributed tensors of FSDP 2",
        ),
        (
            fsdp.is_some() && run.offload.optimizer != Device::None && is_of_bitsandbytes,
            "optimizer",
            "an optimizer of bitsandbytes on offloaded weights is not covered by the memory estimate",
        ),
    ];
    refusals
        .into_iter()
        .find(|(applies, ..)| *applies)
        .map_or(Ok(()), |(_, key, cause)| Err(Error::config(key, cause)))
}
