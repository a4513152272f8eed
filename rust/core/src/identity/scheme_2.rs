//! What scheme 1 misses in a DeepSpeed config, as docs/formats.md states it. **Nothing here may change an id.**
//!
//! A run with such a correction gets an id of scheme 2. The run that scheme 1 took it for keeps the old id.

use super::fingerprint::{Digest, digest, digest_of};
use super::scheme_1::keys;
use super::{IdSettings, RunId};
use crate::schema::{KeyId, State, Version};
use crate::value::{Map, Value};

/// Two runs with one id of scheme 1 can have different ids only if they differ at or under one of these.
pub const CORRECTED_PATHS: [&str; 5] = [
    "fp16",
    "zero_optimization.stage3_gather_16bit_weights_on_model_save",
    "zero_optimization.gather_16bit_weights_on_model_save",
    "zero_optimization.stage3_gather_fp16_weights_on_model_save",
    "zero_optimization.zero_quantized_gradients",
];

/// From here ZeRO's loss scaler gets the documented defaults even if no key of dynamic scaling is written.
const SCALER_ALWAYS_CONFIGURED: Version = Version(0, 17, 1);
/// From here until the next, fp16's wrapper divides bf16 gradients by fp16's loss scale.
const BF16_DIVIDED_BY_SCALE: Version = Version(0, 18, 3);
const BF16_NO_LONGER_DIVIDED: Version = Version(0, 18, 6);
/// Until here that wrapper also takes bf16 with fp32 gradients at stage 1.
const BF16_OPTIMIZER_RESTORED: Version = Version(0, 18, 5);
/// Twice the most GPUs in a machine.
const FEWEST_RANKS_THAT_ALWAYS_GROUP: i64 = 32;

impl RunId {
    /// The id of scheme 2 that this one of scheme 1 becomes, if [`IdSettings::corrections`] gave any.
    #[inline]
    pub fn corrected(self, corrections: Option<Digest>) -> Self {
        corrections
            .map_or(self, |other| Self { scheme: 2, digest: digest([self.digest, other].as_flattened()) })
    }
}

impl IdSettings {
    /// The fingerprint of the settings that count although scheme 1 leaves them out, unless there is none.
    pub fn corrections(&self) -> Option<Digest> {
        let mut found = Vec::new();
        if self.scaler_takes_its_own_defaults() {
            found.extend([(keys::SCALE_POWER, Value::Int(32)), (keys::HYSTERESIS, Value::Int(1))]);
        }
        let mut restore =
            |ids: &[KeyId]| found.extend(ids.iter().filter_map(|id| Some((*id, self.dropped(*id)?))));
        if self.bf16_is_divided_by_the_scale() {
            restore(&[keys::LOSS_SCALE, keys::SCALE_POWER, keys::SCALE_WINDOW, keys::MIN_LOSS_SCALE]);
        }
        if self.is_hosted() && self.bound().int(keys::AUTOTP_SIZE).is_some_and(|size| size > 1) {
            restore(&[keys::GATHER_ON_SAVE]);
        }
        if self.bound().is_on(keys::QUANTIZED_GRADIENTS) && self.ranks_may_not_group() {
            restore(&[keys::QUANTIZED_GRADIENTS]);
        }
        let named = found.into_iter().map(|(id, value)| (self.bound().schema.key(id).path, value));
        (named.len() > 0).then(|| digest_of(&named.collect::<Map>()))
    }

    fn scaler_takes_its_own_defaults(&self) -> bool {
        let bound = self.bound();
        let dynamic = [
            keys::SCALE_POWER,
            keys::SCALE_WINDOW,
            keys::MIN_LOSS_SCALE,
            keys::HYSTERESIS,
            keys::CONSECUTIVE_HYSTERESIS,
        ];
        !bound.since(SCALER_ALWAYS_CONFIGURED)
            && !dynamic.into_iter().any(|id| bound.has(id))
            && (bound.is_on(keys::FP16_ENABLED) || self.is_pending(keys::FP16_ENABLED))
            && bound.number(keys::LOSS_SCALE) == Some(0.0)
            && (self.stage().is_some_and(|stage| stage > 0) || self.is_pending(keys::STAGE))
    }

    fn bf16_is_divided_by_the_scale(&self) -> bool {
        let bound = self.bound();
        let is_diverted_from_zero = || {
            !bound.since(BF16_OPTIMIZER_RESTORED)
                && self.stage() == Some(1)
                && bound.text(keys::ACCUMULATION_DTYPE) == Some("fp32")
                && self.device(keys::OPTIMIZER_DEVICE) != Some("cpu")
        };
        bound.since(BF16_DIVIDED_BY_SCALE)
            && !bound.since(BF16_NO_LONGER_DIVIDED)
            && !self.is_certainly_off(keys::BF16_ENABLED)
            && (self.stage() == Some(0) || self.is_pending(keys::STAGE) || is_diverted_from_zero())
    }

    /// Quantized gradients group the ranks by machine at any stage. That fails if they fill one machine and a part of
    /// a second, and machines have a power of two of GPUs.
    fn ranks_may_not_group(&self) -> bool {
        let ranks = self.bound().varying_context().world_size;
        ranks.is_some_and(|ranks| ranks < FEWEST_RANKS_THAT_ALWAYS_GROUP && ranks.count_ones() != 1)
    }

    /// The value of a key that scheme 1 leaves out although it is not the default.
    fn dropped(&self, id: KeyId) -> Option<Value> {
        let entry = self.bound().entry(id).filter(|entry| self.counted_value(entry).is_none())?;
        match self.bound().read(entry) {
            (written, State::Pending) => Some(written.clone()),
            (_, State::Value(value)) if *value != entry.key.default => Some(value.clone()),
            _ => None,
        }
    }

    fn is_pending(&self, id: KeyId) -> bool {
        self.bound().entry(id).is_some_and(|entry| matches!(self.bound().read(entry).1, State::Pending))
    }
}
