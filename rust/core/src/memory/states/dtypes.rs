//! The dtypes that a run's weights end up in, once the script, PEFT and the wrapper have each had their say.

use super::{FP32, HALF, width};
use crate::training::{Dtype, Sharding, Training};

/// Bytes for each element.
#[derive(Clone, Copy, Debug)]
pub struct Dtypes {
    /// The weights as they are stored. Those that are quantized are neither.
    pub frozen: f64,
    pub trained: f64,
    /// The same as the passes see them, after FSDP's casts.
    pub frozen_in_use: f64,
    pub trained_in_use: f64,
    /// A quantized weight while it is unpacked.
    pub unpacked: f64,
    pub autocasts: bool,
}

impl Training {
    /// Whether the weights count as fp32 only because the dtype that they are loaded in is not known.
    pub(in crate::memory) fn assumes_fp32_weights(&self) -> bool {
        matches!(self.sharding, Sharding::OneProcess | Sharding::Replicas)
            && self.precision.weights == Dtype::Fp32
            && self.loaded.is_none()
            && self.quantization.is_none()
    }
}

impl Dtypes {
    pub fn of(run: &Training) -> Self {
        let stored = |frozen, trained, unpacked, autocasts| Self {
            frozen,
            trained,
            frozen_in_use: frozen,
            trained_in_use: trained,
            unpacked,
            autocasts,
        };
        let own = width(run.precision.weights);
        if let Sharding::Zero(_) = run.sharding {
            // DeepSpeed casts the whole model. Its own autocast is counted apart.
            return stored(own, own, own, false);
        }
        let loaded = run.loaded.map_or(if run.quantization.is_some() { HALF } else { own }, width);
        let frozen = if run.kbit_upcast { FP32 } else { loaded };
        let autocasts = run.precision.mixed_dtype().is_some();
        match run.sharding {
            // Accelerate raises what is trained to fp32, and FSDP casts each unit as it gathers it.
            Sharding::Fsdp(_) if autocasts => {
                Self { frozen_in_use: HALF, trained_in_use: HALF, ..stored(frozen, FP32, HALF, true) }
            }
            // PEFT makes its adapters in fp32.
            _ => {
                let trained = if run.adapters.is_some() || run.upcasts_trained { FP32 } else { frozen };
                stored(frozen, trained, if autocasts { HALF } else { loaded }, autocasts)
            }
        }
    }
}
