//! How a launch trains: its precision, sharding, optimizer and schedule.

use super::answer::{Answer, Reader};
use crate::libraries::accelerate::{Launcher, keys as launcher_keys, when};
use crate::libraries::deepspeed::{Host, keys};
use crate::schema::KeyId;
use crate::text::counted;
use crate::training::{Device, Sharding};
use crate::value::Value;

fn plain(value: &Value) -> String {
    value.as_text().map_or_else(|| value.to_string(), str::to_owned)
}

impl Reader<'_> {
    fn fsdp_launcher(&self) -> Option<&Launcher> {
        self.launch.accelerate.as_deref().filter(|launcher| launcher.holds(when::FSDP))
    }

    fn has_in_deepspeed(&self, section: KeyId) -> bool {
        self.deepspeed.is_some_and(|settings| settings.has(section))
    }

    /// The Trainer's argument, unless a config that was not read may have taken the choice from it.
    fn left_to_trainer(&self, name: &str) -> Answer {
        self.unread_config.clone().map_or_else(|| self.trainer(name), Answer::Unknown)
    }

    pub fn precision(&self) -> Answer {
        let in_config = [(keys::BF16_ENABLED, "bf16"), (keys::FP16_ENABLED, "fp16")];
        let in_config = in_config.map(|(id, name)| (self.in_deepspeed(id), name));
        let in_trainer = ["bf16", "fp16"].map(|name| (Some(self.trainer(name)), name));
        let mut switches = in_config.into_iter().chain(in_trainer);
        if let Some((Some(switch), name)) =
            switches.find(|(switch, _)| switch.as_ref().is_some_and(Answer::is_on))
        {
            return switch.worded(|_| name);
        }
        if self.in_deepspeed(keys::AUTOCAST_ENABLED).is_some_and(|switch| switch.is_on()) {
            let dtype = self.in_deepspeed(keys::AUTOCAST_DTYPE);
            return dtype.map_or(Answer::unknown("torch.autocast picks the dtype"), |dtype| {
                dtype.worded(|dtype| format!("autocast to {}", plain(dtype)))
            });
        }
        let by_launcher = self
            .launch
            .accelerate
            .as_ref()
            .map(|launcher| Answer::of(launcher.known(launcher_keys::MIXED_PRECISION)));
        let is_mixed = |answer: &Answer| {
            answer.value().is_none_or(|value| value.is_truthy() && value.as_text() != Some("no"))
        };
        if let Some(mixed) = by_launcher.filter(is_mixed) {
            return mixed;
        }
        if let Some(settings) = self.deepspeed.filter(|settings| settings.host() == Host::DeepSpeed) {
            return Answer::of(settings.known(keys::BF16_ENABLED)).worded(|_| "fp32");
        }
        // One that is not known may be on.
        let fp16 = self.trainer("fp16");
        let open = if fp16.value().is_none() && self.trainer("bf16").value().is_some() {
            fp16
        } else {
            self.left_to_trainer("bf16")
        };
        open.worded(|_| "not mixed")
    }

    pub fn sharding(&self) -> Answer {
        if let Some(settings) = self.deepspeed {
            // The stage of a framework's preset is written nowhere, but the preset's name is.
            let built_from = self.launch.deepspeed.as_ref().and_then(|config| config.built_from.as_ref());
            let stage = match (Answer::of(settings.known(keys::STAGE)), built_from) {
                (Answer::At(stage, origin), Some(preset))
                    if origin.source().is_none() && self.launch.recipe.is_some() =>
                {
                    Answer::At(stage, preset.clone())
                }
                (stage, _) => stage,
            };
            return stage.worded(|stage| format!("ZeRO stage {stage}"));
        }
        if let Some(reason) = &self.unread_config {
            return Answer::unknown(reason);
        }
        if let Some(launcher) = self.fsdp_launcher() {
            let words = match self.training.as_ref().map(|training| training.sharding) {
                Some(Sharding::Fsdp(fsdp)) if fsdp.shard_group != Some(1) => {
                    let what =
                        if fsdp.reshards_after_forward { "fully sharded" } else { "whole during a step" };
                    format!(
                        "FSDP {}, {what}{}",
                        fsdp.version,
                        if fsdp.is_hybrid { " within each node" } else { "" }
                    )
                }
                _ => "FSDP".to_owned(),
            };
            return Answer::at(words, launcher.place_for(launcher_keys::DISTRIBUTED_TYPE));
        }
        match self.trainer("fsdp") {
            fsdp if fsdp.is_on() => fsdp.worded(|how| match how {
                Value::Bool(_) => "FSDP".to_owned(),
                Value::List(parts) => {
                    format!("FSDP, {}", parts.iter().map(plain).collect::<Vec<_>>().join(" "))
                }
                how => format!("FSDP, {}", plain(how)),
            }),
            fsdp => fsdp.worded(|_| "none"),
        }
    }

    pub fn offload(&self) -> Answer {
        if let Some(launcher) = self.fsdp_launcher().filter(|_| self.deepspeed.is_none()) {
            let words = |on: &Value| if on.is_truthy() { "optimizer and parameters to cpu" } else { "none" };
            return Answer::of(launcher.known(launcher_keys::FSDP_OFFLOAD_PARAMS)).worded(words);
        }
        let Some(settings) = self.deepspeed else {
            return match self.sharding() {
                Answer::At(value, origin) if value.as_text() == Some("none") => Answer::At(value, origin),
                Answer::Unknown(reason) => Answer::Unknown(reason),
                _ => Answer::unknown("the Trainer's FSDP settings decide"),
            };
        };
        let Some(stage) = settings.stage() else { return Answer::of(settings.known(keys::STAGE)) };
        let parts = [
            (stage >= 1, keys::OPTIMIZER_DEVICE, "optimizer"),
            (stage == 3, keys::PARAM_DEVICE, "parameters"),
        ];
        let mut leaving = Vec::new();
        for (_, id, part) in parts.into_iter().filter(|(applies, ..)| *applies) {
            match settings.device(id) {
                None => return Answer::of(settings.known(id)),
                Some(Device::None) => {}
                Some(device) => leaving.push((id, format!("{part} to {}", device.name()))),
            }
        }
        let id = leaving.first().map_or(keys::OPTIMIZER_DEVICE, |(id, _)| *id);
        let words = leaving.into_iter().map(|(_, words)| words).collect::<Vec<_>>().join(", ");
        Answer::of(settings.known(id)).worded(|_| if words.is_empty() { "none".to_owned() } else { words })
    }

    pub fn optimizer(&self) -> Answer {
        self.in_deepspeed(keys::OPTIMIZER_TYPE).unwrap_or_else(|| self.left_to_trainer("optim"))
    }

    pub fn learning_rate(&self) -> Answer {
        // DeepSpeed's warm-up sets the optimizer's rate from its own peak.
        self.in_deepspeed(keys::WARMUP_MAX_LR)
            .unwrap_or_else(|| self.deepspeed_else_trainer(keys::LR, "learning_rate"))
    }

    pub fn schedule(&self) -> Answer {
        self.in_deepspeed(keys::SCHEDULER_TYPE).unwrap_or_else(|| self.left_to_trainer("lr_scheduler_type"))
    }

    pub fn warmup(&self) -> Answer {
        let words = |amount: &Value| match amount.as_number() {
            Some(0.0) => "none".to_owned(),
            Some(share) if share < 1.0 => format!("{share} of the steps"),
            Some(steps) => counted(steps, "step"),
            None => plain(amount),
        };
        if let Some(steps) = self.in_deepspeed(keys::WARMUP_STEPS) {
            return steps.worded(words);
        }
        if self.has_in_deepspeed(keys::SCHEDULER_TYPE) && !self.has_in_deepspeed(keys::WARMUP_STEPS) {
            return Answer::unknown("the config's scheduler decides");
        }
        // Releases that still have the ratio use it while the steps are 0.
        let steps = self.trainer("warmup_steps");
        let has_steps = self.trainer_has("warmup_steps") && steps.value().is_none_or(Value::is_truthy);
        (if !has_steps && self.trainer_has("warmup_ratio") { self.trainer("warmup_ratio") } else { steps })
            .worded(words)
    }

    pub fn length(&self) -> Answer {
        let steps = self.trainer("max_steps");
        if self.trainer_has("max_steps")
            && steps.value().and_then(Value::as_whole).is_none_or(|steps| steps > 0)
        {
            return steps.worded(|steps| counted(steps, "step"));
        }
        self.trainer("num_train_epochs")
            .worded(|epochs| counted(epochs.as_number().unwrap_or_default(), "epoch"))
    }
}
