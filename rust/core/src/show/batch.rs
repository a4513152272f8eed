//! The three numbers of the batch.

use super::answer::{Answer, Reader};
use crate::launch::LauncherKind;
use crate::libraries::accelerate::{keys as launcher_keys, when};
use crate::libraries::deepspeed::{BatchState, Host, keys};
use crate::text::counted;
use crate::value::Value;

impl Reader<'_> {
    /// The micro batch, the accumulation and the global batch.
    pub fn batch(&self) -> [Answer; 3] {
        if let Some(settings) = self.deepspeed.filter(|settings| settings.host() == Host::DeepSpeed) {
            let (solved, reason) = match settings.trained_batch() {
                BatchState::Solved(batch) => (Some(batch), ""),
                BatchState::Broken(..) => (None, "the batch numbers do not fit together"),
                BatchState::Open(_) => (None, "the batch depends on the number of processes"),
            };
            let numbers = [
                (keys::MICRO_BATCH, solved.map(|batch| batch.micro_batch)),
                (keys::ACCUMULATION, solved.map(|batch| batch.accumulation)),
                (keys::GLOBAL_BATCH, solved.map(|batch| batch.global_batch)),
            ];
            return numbers.map(|(id, number)| match (self.in_deepspeed(id), number) {
                (_, Some(number)) if id != keys::MICRO_BATCH && settings.zenflow_accumulation().is_some() => {
                    Answer::computed(number, "ZenFlow's update_interval replaces the accumulation")
                }
                (Some(written), _) if written.value() != Some(&Value::Null) => written,
                (_, Some(number)) => {
                    Answer::computed(number, "DeepSpeed derives it from the other batch numbers")
                }
                (_, None) => Answer::unknown(reason),
            });
        }
        let micro_batch = self.deepspeed_else_trainer(keys::MICRO_BATCH, "per_device_train_batch_size");
        let accumulation = self.deepspeed_else_trainer(keys::ACCUMULATION, "gradient_accumulation_steps");
        let is_literal = self.deepspeed.is_some_and(|settings| {
            settings.written(keys::GLOBAL_BATCH).is_some_and(|value| !value.is_auto())
        });
        let written = self.in_deepspeed(keys::GLOBAL_BATCH).filter(|_| is_literal);
        let global_batch = written.unwrap_or_else(|| self.product(&micro_batch, &accumulation));
        [micro_batch, accumulation, global_batch]
    }

    fn product(&self, micro_batch: &Answer, accumulation: &Answer) -> Answer {
        let whole = |answer: &Answer| answer.value().and_then(Value::as_whole);
        let (Some(micro_batch), Some(accumulation)) = (whole(micro_batch), whole(accumulation)) else {
            return Answer::unknown("the global batch needs the micro batch and the accumulation");
        };
        let Some(processes) = self.launch.world_size() else {
            return Answer::unknown("the global batch needs the number of processes");
        };
        if self.splits_model() {
            return Answer::unknown("several processes work on each sample");
        }
        let is_plain =
            self.launch.invocation.as_ref().is_some_and(|each| each.launcher == LauncherKind::Python);
        // Started without a launcher, the Trainer gives a micro batch to each GPU that it sees.
        let proviso = if is_plain && processes == 1 { ", if one GPU is visible" } else { "" };
        let processes_in_words = counted(processes, "process");
        match micro_batch.checked_mul(accumulation).and_then(|batch| batch.checked_mul(processes)) {
            Some(batch) => Answer::computed(
                batch,
                format!("{micro_batch} x {accumulation} x {processes_in_words}{proviso}"),
            ),
            None => Answer::unknown("the product is too large"),
        }
    }

    fn splits_model(&self) -> bool {
        let by_deepspeed = self.deepspeed.is_some_and(|settings| {
            [keys::SEQUENCE_PARALLEL, keys::AUTOTP_SIZE]
                .into_iter()
                .any(|id| settings.int(id).is_some_and(|size| size > 1))
        });
        let mesh = self.launch.accelerate.as_ref().filter(|launcher| launcher.holds(when::DEVICE_MESH));
        let sizes = [launcher_keys::TP_SIZE, launcher_keys::CP_SIZE, launcher_keys::SP_SIZE];
        by_deepspeed
            || mesh.is_some_and(|launcher| sizes.into_iter().any(|id| launcher.int_or(id, 1) != Some(1)))
    }
}
