//! What the hosts know when they fill a config.

use super::Launcher;
use crate::error::{Error, Result};
use crate::libraries::deepspeed::batch;
use crate::text::{closest, listing};
use crate::value::Map;

/// What the hosts learn while the script runs, beyond the Trainer's arguments.
#[derive(Clone, Debug, Default)]
pub struct HostFacts {
    /// The model's hidden size.
    pub hidden_size: Option<i64>,
    /// The number of optimizer steps that the Trainer plans.
    pub total_steps: Option<i64>,
    /// What the script gives to Accelerate, under the names in [`HostFacts::ACCELERATE_ARGUMENTS`].
    pub accelerate: Map,
}

impl HostFacts {
    /// The arguments of `Accelerator`, `DeepSpeedPlugin`, the data loader, `DummyOptim` and `DummyScheduler`.
    pub const ACCELERATE_ARGUMENTS: [&str; 15] = [
        "mixed_precision",
        "split_batches",
        "gradient_accumulation_steps",
        "gradient_clipping",
        "zero_stage",
        "offload_optimizer_device",
        "offload_param_device",
        "offload_optimizer_nvme_path",
        "offload_param_nvme_path",
        "zero3_save_16bit_model",
        "batch_size",
        "lr",
        "weight_decay",
        "warmup_num_steps",
        "total_num_steps",
    ];

    /// These facts, with the launcher's arguments wherever the script gives none of its own.
    pub fn under(&self, launcher: &Launcher) -> Self {
        let from_launcher = Self::ACCELERATE_ARGUMENTS.into_iter().filter_map(|name| {
            Some((name, launcher.value(launcher.schema.find(name)?.id)?.clone()))
                .filter(|(_, value)| !value.is_auto())
        });
        Self { accelerate: from_launcher.collect::<Map>().merge(&self.accelerate), ..self.clone() }
    }

    pub fn validate(&self) -> Result<()> {
        self.hidden_size.map(|size| batch::positive("hidden_size", size)).transpose()?;
        self.total_steps.map(|steps| batch::positive("total_steps", steps)).transpose()?;
        let names = HostFacts::ACCELERATE_ARGUMENTS;
        if let Some((name, _)) = self.accelerate.iter().find(|(name, _)| !names.contains(&name.as_str())) {
            let advice = closest(name, names).map_or_else(
                || format!("the names are {}", listing(names, "and")),
                |near| format!("did you mean {near}?"),
            );
            return Err(Error::config(
                format!("accelerate_arguments.{name}"),
                format!("unknown argument; {advice}"),
            ));
        }
        match self.accelerate.get("mixed_precision") {
            Some(other)
                if !other.is_null() && !matches!(other.as_text(), Some("no" | "fp16" | "bf16" | "fp8")) =>
            {
                let cause = format!("must be \"no\", \"fp16\", \"bf16\" or \"fp8\", not {other}");
                Err(Error::config("accelerate_arguments.mixed_precision", cause))
            }
            _ => Ok(()),
        }
    }
}
