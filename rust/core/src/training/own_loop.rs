//! The flags of a program that is not known to use the Trainer. Under its names, they mean the same.

use super::stated::{Stated, is_on};
use super::{Dtype, Optimizer, Sharding, Training};
use crate::launch::Launch;

const MICRO_BATCH: [&str; 3] = ["per_device_train_batch_size", "micro_train_batch_size", "micro_batch_size"];

impl Training {
    /// Fills what the configs leave open.
    pub(super) fn with_flags_of(mut self, launch: &Launch) -> Self {
        if launch.trainer.is_some() || launch.invocation.is_none() {
            return self;
        }
        let mut stated = Stated::of(launch);
        let mut count = |names: &[&'static str], keyword| {
            stated.number(names, keyword).filter(|count| *count >= 1.0).map(|count| count as i64)
        };
        let batch = &mut self.batch;
        batch.micro_batch = batch.micro_batch.or_else(|| count(&MICRO_BATCH, "micro_batch"));
        batch.accumulation =
            batch.accumulation.or_else(|| count(&["gradient_accumulation_steps"], "accumulation"));
        self.checkpointing =
            stated.value(&["gradient_checkpointing"], "checkpointing").map(|value| is_on(&value));
        if !matches!(self.sharding, Sharding::Zero(_)) {
            let mut switches = [Dtype::Bf16, Dtype::Fp16].into_iter();
            let mixed = switches.find(|dtype| stated.is_on(&[dtype.name()], "mixed_precision"));
            self.precision.autocast = mixed.or(self.precision.autocast);
            self.optimizer = stated
                .word(&["optim"], "optimizer")
                .and_then(|name| Optimizer::named(&name))
                .unwrap_or(self.optimizer);
        }
        self
    }
}
