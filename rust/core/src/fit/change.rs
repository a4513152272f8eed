//! The changes that make a run need less memory, and the run that they give.

use crate::launch::Launch;
use crate::libraries::deepspeed::batch::divisors;
use crate::libraries::deepspeed::{Host, Settings, Target};
use crate::map;
use crate::memory::{Footprint, Reading, Workload};
use crate::training::{
    Adapters, Device, Dtype, Loss, Optimizer, Quantization, Sharding, Storage, Training, Wrapping,
};
use crate::value::{Map, Value};

const MOST_DOUBLINGS: usize = 6;
const MOST_HALVINGS: usize = 4;

/// In the order of what they cost, the cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    Attention,
    MicroBatch,
    Loss,
    Sharding,
    Checkpointing,
    Offload,
    Gpus,
    Optimizer,
    Adapters,
    Length,
}

/// How far each change goes. At 0 it is not made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Degrees([usize; Change::ALL.len()]);

impl Degrees {
    pub fn of(&self, change: Change) -> usize {
        self.0[change as usize]
    }

    pub fn with(mut self, change: Change, degree: usize) -> Self {
        self.0[change as usize] = degree;
        self
    }
}

impl Change {
    pub const ALL: [Self; 10] = [
        Self::Attention,
        Self::MicroBatch,
        Self::Loss,
        Self::Sharding,
        Self::Checkpointing,
        Self::Offload,
        Self::Gpus,
        Self::Optimizer,
        Self::Adapters,
        Self::Length,
    ];

    pub fn cost(self) -> &'static str {
        match self {
            Self::Attention | Self::MicroBatch => "trains the same",
            Self::Loss => "needs liger-kernel",
            Self::Sharding => "more communication",
            Self::Checkpointing => "about a third slower",
            Self::Offload => "much slower",
            Self::Gpus => "more GPUs",
            Self::Optimizer | Self::Adapters => "changes the result",
            Self::Length => "cuts the data",
        }
    }
}

/// Makes changed copies of one run.
pub(super) struct Changer<'a> {
    reading: &'a Reading,
    launch: &'a Launch,
    /// The smaller micro batches that keep the global batch, the largest first.
    micro_batches: Vec<i64>,
    /// By the degrees of the two changes that a workload holds.
    workloads: Vec<([usize; 2], Workload)>,
}

impl<'a> Changer<'a> {
    pub fn new(reading: &'a Reading, launch: &'a Launch) -> Self {
        let batch = reading.training.batch;
        let (micro, passes) = (batch.micro_batch.unwrap_or(1), batch.accumulation.unwrap_or(1));
        let sizes = divisors(micro.saturating_mul(passes)).unwrap_or_default();
        let micro_batches = sizes.into_iter().rev().filter(|size| *size < micro).collect();
        Self { reading, launch, micro_batches, workloads: Vec::new() }
    }

    /// How far a change can go for this run.
    pub fn most(&self, change: Change) -> usize {
        let run = &self.reading.training;
        let is_eager = self.reading.workload.options().get("attention") == Some(&"eager".into());
        let has_own_optimizer = matches!(run.sharding, Sharding::Zero(zero) if zero.creates_optimizer);
        match change {
            Change::Attention => is_eager.into(),
            Change::MicroBatch => self.micro_batches.len(),
            Change::Loss => matches!(run.loss, Loss::Standard | Loss::Fused).into(),
            Change::Sharding => 3,
            Change::Checkpointing => (run.checkpointing != Some(true)).into(),
            Change::Offload => 2,
            Change::Gpus => MOST_DOUBLINGS,
            Change::Optimizer => (run.optimizer.storage == Storage::LikeWeights && !has_own_optimizer).into(),
            Change::Adapters => 2,
            Change::Length => MOST_HALVINGS,
        }
    }

    /// The changed run's memory, and words for what differs. `None` if the libraries or the estimate refuse it.
    pub fn apply(&mut self, degrees: Degrees) -> Option<(Footprint, Vec<String>)> {
        let (mut run, mut words) = (self.reading.training.clone(), Vec::new());
        let is_made = |change| degrees.of(change) > 0;
        if is_made(Change::Attention) {
            words.push("SDPA in place of eager attention".to_owned());
        }
        if is_made(Change::MicroBatch) {
            let (size, batch) = (self.micro_batches[degrees.of(Change::MicroBatch) - 1], &mut run.batch);
            let passes = batch.micro_batch?.checked_mul(batch.accumulation?)? / size;
            (batch.micro_batch, batch.accumulation) = (Some(size), Some(passes));
            words.push(format!("micro batch {size} with accumulation {passes}"));
        }
        if is_made(Change::Loss) {
            run.loss = Loss::FusedLinear;
            run.liger.get_or_insert_default().loss = true;
            words.push("a fused loss".to_owned());
        }
        if is_made(Change::Gpus) {
            run.batch.processes = Some(run.batch.processes?.checked_mul(1 << degrees.of(Change::Gpus))?);
            if run.sharding == Sharding::OneProcess {
                run.sharding = Sharding::Replicas;
            }
        }
        match run.sharding {
            Sharding::Fsdp(_) => tighten_fsdp(&mut run, degrees, &mut words),
            _ => self.tighten_zero(&mut run, degrees, &mut words)?,
        }
        if is_made(Change::Checkpointing) {
            run.checkpointing = Some(true);
            words.push("checkpointing".to_owned());
        }
        if is_made(Change::Gpus) {
            words.push(format!("{} GPUs", run.batch.processes?));
        }
        if is_made(Change::Optimizer) {
            run.optimizer = Optimizer::named("adamw_8bit")?;
            words.push("the optimizer adamw_8bit".to_owned());
        }
        adapt(&mut run, degrees.of(Change::Adapters), &mut words);
        let workload = self.workload([Change::Attention, Change::Length].map(|change| degrees.of(change)))?;
        if is_made(Change::Length) {
            words.push(format!("samples of {} tokens", workload.options().get("seq_len")?));
        }
        Some((workload.footprint(&run.on_nodes_of(self.reading.gpus_per_node as i64)).ok()?, words))
    }

    fn workload(&mut self, degrees @ [attention, halvings]: [usize; 2]) -> Option<Workload> {
        if let Some((_, made)) = self.workloads.iter().find(|(other, _)| *other == degrees) {
            return Some(made.clone());
        }
        let given = self.reading.workload.options();
        // The run has these already, and as keywords they would undo a change.
        let mut options = ["loss", "optimizer", "mixed_precision"]
            .iter()
            .fold(given.clone(), |options, name| options.with(name, None));
        options = options.with("seq_len", Some(Value::Int(given.get("seq_len")?.as_whole()? >> halvings)));
        if attention > 0 {
            options = options.with("attention", None);
        }
        let made = Workload::new(self.reading.workload.model(), &options).ok()?;
        self.workloads.push((degrees, made.clone()));
        Some(made)
    }

    /// Raises the stage and offloads. The config is read again, since a higher stage reads more of its keys.
    fn tighten_zero(&self, run: &mut Training, degrees: Degrees, words: &mut Vec<String>) -> Option<()> {
        let (before, offload) = (run.sharding.stage(), degrees.of(Change::Offload));
        let for_offload = [0, if before == 0 { 2 } else { 1 }, 3][offload];
        let stage = before.max(degrees.of(Change::Sharding) as i64).max(for_offload);
        let sections = [
            ("offload_optimizer", run.offload.optimizer, "optimizer"),
            ("offload_param", run.offload.parameters, "parameter"),
        ];
        let added: Vec<_> =
            sections.iter().take(offload).filter(|(_, device, _)| *device == Device::None).collect();
        if stage == before && added.is_empty() {
            return Some(());
        }
        let to_host = added.iter().map(|(section, ..)| (*section, Value::from(map! { "device" => "cpu" })));
        let section: Map = std::iter::once(("stage", stage.into())).chain(to_host).collect();
        let own = self.launch.deepspeed.as_ref().zip(self.launch.deepspeed_settings());
        let (config, target) =
            own.map(|(own, settings)| (own.config.clone(), settings.target())).unwrap_or_else(|| {
                let target = Target::new(self.launch.releases.deepspeed.release, Host::Transformers, None);
                (usual_config(run.precision.compute()), target)
            });
        let config = config.merge(&map! { "zero_optimization" => section });
        let zero =
            Training::of_deepspeed(&Settings::new(&config, target), self.reading.workload.script()).ok()?;
        (run.sharding, run.offload) = (zero.sharding, zero.offload);
        if own.is_none() {
            run.precision = zero.precision;
        }
        words.extend((stage != before).then(|| format!("ZeRO stage {stage}")));
        let parts: Vec<_> = added.iter().map(|(.., part)| *part).collect();
        words.extend((!parts.is_empty()).then(|| format!("{} offload", parts.join(" and "))));
        Some(())
    }
}

/// The DeepSpeed config for a run that has none, with the sizes that the Trainer fills in.
fn usual_config(precision: Dtype) -> Map {
    let sizes = ["reduce_bucket_size", "stage3_prefetch_bucket_size", "stage3_param_persistence_threshold"];
    map! {
        "train_micro_batch_size_per_gpu" => "auto",
        "fp16" => map! { "enabled" => precision == Dtype::Fp16 },
        "bf16" => map! { "enabled" => precision == Dtype::Bf16 },
        "zero_optimization" => sizes.into_iter().map(|key| (key, "auto")).collect::<Map>(),
    }
}

fn tighten_fsdp(run: &mut Training, degrees: Degrees, words: &mut Vec<String>) {
    let Sharding::Fsdp(fsdp) = &mut run.sharding else { return };
    let degree = degrees.of(Change::Sharding);
    if degree >= 1 && !fsdp.reduces_every_pass && run.batch.accumulation > Some(1) {
        fsdp.reduces_every_pass = true;
        words.push("sync_each_batch".to_owned());
    }
    if degree >= 2 && fsdp.wrapping != Wrapping::Layers {
        fsdp.wrapping = Wrapping::Layers;
        words.push("TRANSFORMER_BASED_WRAP".to_owned());
    }
    if degree >= 3 && (!fsdp.reshards_after_forward || fsdp.is_hybrid) {
        (fsdp.reshards_after_forward, fsdp.is_hybrid, fsdp.shard_group) = (true, false, None);
        words.push("full sharding".to_owned());
    }
    if degrees.of(Change::Offload) > 0 && run.offload.parameters == Device::None {
        (run.offload.optimizer, run.offload.parameters) = (Device::Cpu, Device::Cpu);
        words.push("fsdp_offload_params".to_owned());
    }
}

fn adapt(run: &mut Training, degree: usize, words: &mut Vec<String>) {
    if degree >= 1 && run.adapters.is_none() {
        run.adapters = Some(Adapters {
            rank: Adapters::USUAL_RANK,
            targets: Some(["all-linear".to_owned()].into()),
            has_dropout: false,
        });
        run.loaded = Some(run.precision.compute()).filter(|dtype| *dtype != Dtype::Fp32).or(run.loaded);
        words.push(format!("LoRA of rank {}", Adapters::USUAL_RANK));
    }
    if degree >= 2 && matches!(run.quantization, None | Some(Quantization::Int8)) {
        run.quantization = Some(Quantization::Nf4Double);
        words.push("4-bit weights".to_owned());
    }
}
