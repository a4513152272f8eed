//! The memory of a launch, with what was read from it, what the caller gave and what had to be assumed.

use super::estimate::{Estimate, USUAL_NODE};
use super::notes::undescribed_notes;
use super::options::Attention;
use super::sizing::{Missing, Sizing};
use super::workload::Workload;
use crate::error::{Error, Result};
use crate::finding::{Known, Origin};
use crate::launch::{Launch, LaunchOptions};
use crate::libraries::deepspeed::batch::positive;
use crate::libraries::transformers::{is_default, keys as trainer_keys};
use crate::training::{Device, FromScript, Loss, Sharding, Subject, Training, Undescribed};
use crate::value::Value;

/// Who decided something that the estimate rests on.
#[derive(Clone, Debug)]
pub enum Decided {
    /// The launch, at this place if it is one.
    Launch(Option<Origin>),
    Caller,
    /// Nobody, so the usual choice is assumed.
    Assumed,
}

/// One thing that the estimate rests on.
#[derive(Clone, Debug)]
pub struct Premise {
    /// The keyword that sets it. It is `sharding` or `offload` for what only the launch can set.
    pub keyword: &'static str,
    pub value: Value,
    pub decided: Decided,
}

#[derive(Clone, Debug)]
pub struct Reading {
    pub workload: Workload,
    /// With the caller's keywords, and nothing left open.
    pub training: Training,
    pub gpus_per_node: u64,
    pub premises: Vec<Premise>,
    pub estimate: Estimate,
}

impl Sizing {
    /// Estimates a launch. The caller's keywords win over it. What neither gives is asked for, or else listed as assumed.
    pub fn read(
        &self,
        launch: &Launch,
        options: &LaunchOptions,
        gpus_per_node: Option<i64>,
    ) -> Result<Reading> {
        let (subject, mut missing) = (Subject::of(launch), Missing::default());
        let whole = self.completed(&subject, launch, options, &mut missing);
        let processes =
            missing.need("world_size", "the number of processes", Some(&launch.processes.world_size));
        let unsized_run = Training::of(launch, FromScript::default())?;
        // There is no use in asking for flags if none would help.
        let beyond_help = unsized_run.uncovered.iter().find(|uncovered| uncovered.keyword.is_empty());
        beyond_help.map_or(Ok(()), |uncovered| Err(uncovered.error()))?;
        self.ask_for_batch(&unsized_run, launch, &mut missing);
        missing.refuse()?;

        let workload = whole.workload()?;
        let stated = Training::of(launch, FromScript { micro_batch: None, ..workload.script() })?;
        let mut training = workload.completed(&stated)?;
        let number = |keyword| self.given(keyword).and_then(Value::as_whole);
        let batch = &mut training.batch;
        batch.micro_batch = number("micro_batch").or(batch.micro_batch).or(Some(1));
        // Under ZeRO any number above one needs the same, and little more than one does.
        let usual = if matches!(stated.sharding, Sharding::Zero(_)) { 2 } else { 1 };
        batch.accumulation = number("accumulation").or(batch.accumulation).or(Some(usual));
        training.checkpointing =
            self.given("checkpointing").and_then(Value::as_bool).or(training.checkpointing);

        let gpus_per_node = node(processes.unwrap_or(1), launch, gpus_per_node)?;
        let mut estimate = workload.estimate(&training, gpus_per_node)?;
        let undescribed = launch.deepspeed_settings().map(Undescribed::of).unwrap_or_default();
        estimate.notes.extend(undescribed_notes(undescribed, training.checkpointing == Some(true)));
        let mut premises = self.premises_of_subject(&subject, &whole, launch, options);
        premises.extend(self.premises_of_data(&workload));
        premises.extend(self.premises_of_run(launch, &stated, &training));
        Ok(Reading { workload, training, gpus_per_node, premises, estimate })
    }

    /// A lone config may leave the micro batch to any script. A script or a recipe has one, which must be known.
    fn ask_for_batch(&self, stated: &Training, launch: &Launch, missing: &mut Missing) {
        let is_whole_launch = launch.invocation.is_some() || launch.recipe.is_some();
        let numbers = [
            (
                "micro_batch",
                "the micro batch",
                trainer_keys::PER_DEVICE_TRAIN_BATCH_SIZE,
                stated.batch.micro_batch,
                is_whole_launch,
            ),
            (
                "accumulation",
                "the accumulation",
                trainer_keys::GRADIENT_ACCUMULATION_STEPS,
                stated.batch.accumulation,
                false,
            ),
        ];
        for (keyword, what, id, number, is_needed) in numbers {
            let written = launch
                .trainer
                .as_ref()
                .filter(|arguments| arguments.has(id) && !is_default(&arguments.origin(id)))
                .map(|arguments| arguments.known(id));
            if number.is_none() && self.given(keyword).is_none() && (is_needed || written.is_some()) {
                missing.need(keyword, what, written.map(|known| known.convert(|_| None::<i64>)).as_ref());
            }
        }
    }

    fn premises_of_subject(
        &self,
        subject: &Subject,
        whole: &Self,
        launch: &Launch,
        options: &LaunchOptions,
    ) -> Vec<Premise> {
        let decided = |is_given: bool, origin: Option<&Origin>| match origin {
            _ if is_given => Decided::Caller,
            Some(origin) => Decided::Launch(Some(origin.clone())),
            None => Decided::Assumed,
        };
        let of_keyword = |keyword, origin, usual: Value| Premise {
            keyword,
            value: whole.given(keyword).cloned().unwrap_or(usual),
            decided: decided(self.given(keyword).is_some(), origin),
        };
        let name =
            subject.model.as_ref().filter(|_| self.model.is_none() && self.given("parameters").is_none());
        let model = name.map(|name| Premise {
            keyword: "model",
            value: name.value().cloned().into(),
            decided: decided(false, name.origin()),
        });
        let processes = Premise {
            keyword: "world_size",
            value: launch.world_size().into(),
            decided: decided(options.world_size.is_some(), launch.processes.world_size.origin()),
        };
        let others = [
            of_keyword("seq_len", subject.seq_len.as_ref().and_then(Known::origin), Value::Null),
            of_keyword("attention", subject.attention.as_ref().and_then(Known::origin), "sdpa".into()),
            processes,
        ];
        model.into_iter().chain(others).collect()
    }

    /// What only the data decides, where it matters.
    fn premises_of_data(&self, workload: &Workload) -> Vec<Premise> {
        let Some(shape) = &workload.shape else { return Vec::new() };
        let forward = &workload.forward;
        let is_padding_dear = forward.attention == Attention::Sdpa && !shape.lacks_sdpa();
        let premise = |keyword, value: Value| {
            let decided = if self.given(keyword).is_some() { Decided::Caller } else { Decided::Assumed };
            Premise { keyword, value, decided }
        };
        let premises = [
            is_padding_dear.then(|| premise("padded", forward.padded.into())),
            shape.has_tower().then(|| premise("image_patches", Value::Int(forward.image_patches as i64))),
        ];
        premises.into_iter().flatten().collect()
    }

    fn premises_of_run(&self, launch: &Launch, stated: &Training, run: &Training) -> Vec<Premise> {
        let argument = |name| {
            let flag = || launch.invocation.as_ref()?.program_flags.get(name)?.value.value();
            launch
                .trainer
                .as_ref()
                .map_or_else(flag, |arguments| arguments.value(name))
                .filter(|value| !value.is_null())
        };
        let premise = |keyword, value: Value, is_stated: bool| {
            let decided = match is_stated {
                _ if self.given(keyword).is_some() => Decided::Caller,
                true => Decided::Launch(None),
                false => Decided::Assumed,
            };
            Premise { keyword, value, decided }
        };
        let is_zero = matches!(run.sharding, Sharding::Zero(_));
        let mixed = run.precision.mixed_dtype().map_or("no", |dtype| dtype.name());
        let is_mix_stated = !stated.open.precision
            && (is_zero
                || stated.precision.mixed_dtype().is_some()
                || launch.accelerate.is_some()
                || argument("bf16").is_some());
        let own_optimizer = launch
            .deepspeed_settings()
            .and_then(|settings| settings.optimizer()?.class)
            .map(|class| class.name.into());
        let optimizer = own_optimizer.or(self.given("optimizer").or(argument("optim")).cloned());
        // A recipe does not show the launcher file that it is started with.
        let may_be_sharded =
            run.sharding == Sharding::Replicas && launch.invocation.is_none() && launch.accelerate.is_none();
        let mut premises = vec![
            premise("micro_batch", run.batch.micro_batch.into(), stated.batch.micro_batch.is_some()),
            premise("accumulation", run.batch.accumulation.into(), stated.batch.accumulation.is_some()),
            premise(
                "sharding",
                sharding_in_words(run.sharding).into(),
                !stated.open.sharding && !may_be_sharded,
            ),
            premise("mixed_precision", mixed.into(), is_mix_stated),
            premise(
                "checkpointing",
                (run.checkpointing == Some(true)).into(),
                stated.checkpointing.is_some(),
            ),
            premise(
                "optimizer",
                optimizer.clone().unwrap_or_else(|| "adamw_torch_fused".into()),
                optimizer.is_some(),
            ),
        ];
        let leaving = [("optimizer", run.offload.optimizer), ("parameters", run.offload.parameters)];
        let leaving = leaving.iter().filter(|(_, device)| *device != Device::None);
        let leaving: Vec<_> = leaving.map(|(part, device)| format!("{part} to {}", device.name())).collect();
        let loaded = run.loaded.map(|dtype| dtype.name()).or(run.assumes_fp32_weights().then_some("fp32"));
        let loss = match run.loss {
            Loss::Standard => None,
            Loss::Fused => Some("fused"),
            Loss::FusedLinear => Some("fused-linear"),
            Loss::Chunked => Some("chunked"),
        };
        let where_they_apply = [
            ("offload", (!leaving.is_empty()).then(|| leaving.join(", ").into()), true),
            ("dtype", loaded.filter(|_| !is_zero).map(Value::from), run.loaded.is_some()),
            ("lora_rank", run.adapters.as_ref().map(|adapters| Value::Int(adapters.rank as i64)), true),
            ("quantization", run.quantization.map(|kind| kind.name().into()), true),
            ("loss", loss.map(Value::from), true),
        ];
        premises.extend(
            where_they_apply
                .into_iter()
                .filter_map(|(keyword, value, is_stated)| Some(premise(keyword, value?, is_stated))),
        );
        premises
    }
}

impl Reading {
    /// The estimate, with a note of what was assumed, for a caller who sees no premises.
    pub fn noted_estimate(self) -> Estimate {
        let assumed = self.premises.iter().filter(|premise| matches!(premise.decided, Decided::Assumed));
        let assumed: Vec<_> =
            assumed.map(|premise| format!("{}={}", premise.keyword, premise.value)).collect();
        let mut estimate = self.estimate;
        if !assumed.is_empty() {
            estimate.notes.push(format!("Not stated, and so assumed: {}.", assumed.join(", ")));
        }
        estimate
    }
}

fn sharding_in_words(sharding: Sharding) -> String {
    match sharding {
        Sharding::OneProcess => "none".to_owned(),
        Sharding::Replicas => "none (DDP)".to_owned(),
        Sharding::Zero(zero) => format!("ZeRO stage {}", zero.stage),
        Sharding::Fsdp(fsdp) if sharding.stage() == 0 => format!("FSDP {}, NO_SHARD", fsdp.version),
        Sharding::Fsdp(fsdp) => format!("FSDP {}, {}", fsdp.version, fsdp.strategy()),
    }
}

/// The processes that share a node: as given, as the launch has them, or else the usual number.
fn node(processes: i64, launch: &Launch, given: Option<i64>) -> Result<u64> {
    if let Some(given) = given.map(|given| positive("gpus_per_node", given)).transpose()? {
        let cause = || format!("{given} does not divide the world size of {processes}");
        return if processes % given == 0 {
            Ok(given as u64)
        } else {
            Err(Error::config("gpus_per_node", cause()))
        };
    }
    let stated = launch.processes.nodes.value().and_then(|nodes| processes.checked_div(*nodes));
    Ok(stated.unwrap_or(processes.min(USUAL_NODE)).max(1) as u64)
}
