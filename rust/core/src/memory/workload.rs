//! A model, and what the training script does with it.

use std::path::Path;
use std::sync::OnceLock;

use super::activations::Activations;
use super::fields::Fields;
use super::file::with_content;
use super::model::{Role, Shape, Tensors};
use super::model_config::{LARGEST_SIZE, read_shape};
use super::size::parse_size;
use crate::error::{Error, Result};
use crate::text::{brief, listing};
use crate::value::{Map, Value};

const LONGEST_SEQUENCE: u64 = 1 << 26;
const MOST_PARAMETERS: u64 = 1 << 53;

const OPTIONS: [&str; 10] = [
    "seq_len",
    "checkpointing",
    "micro_batch",
    "attention",
    "padded",
    "lora_rank",
    "lora_targets",
    "lora_dropout",
    "parameters",
    "reserve",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Attention {
    Sdpa,
    Eager,
    Flash,
}

#[derive(Clone, Debug)]
pub(super) struct Lora {
    pub rank: u64,
    pub targets: Vec<Role>,
    pub has_dropout: bool,
}

/// The script's choices that decide the activations.
#[derive(Clone, Debug)]
pub(super) struct Training {
    pub seq_len: u64,
    pub checkpointing: bool,
    pub attention: Attention,
    pub padded: bool,
    pub lora: Option<Lora>,
}

/// The parameters, as ZeRO sees them.
#[derive(Clone, Debug)]
pub(super) struct Parameters {
    pub total: u64,
    pub trainable: u64,
    pub largest: u64,
    pub largest_trainable: u64,
    /// Empty if only the count is known.
    pub tensors: Vec<Tensors>,
}

/// All that decides memory apart from the DeepSpeed config.
#[derive(Clone, Debug)]
pub struct Workload {
    model: Map,
    options: Map,
    /// `None` if only a parameter count is known.
    pub(super) shape: Option<Shape>,
    pub(super) training: Training,
    pub(super) parameters: Parameters,
    pub(super) micro_batch: Option<u64>,
    pub(super) reserve: Option<u64>,
    /// By precision, and by whether the micro batch is one.
    replays: [[OnceLock<Activations>; 2]; 2],
}

impl Workload {
    /// Takes the content of a model's `config.json`, and options. `null` stands for an option's default.
    ///
    /// | Option | Meaning |
    /// |---|---|
    /// | `seq_len` | Tokens in a sample. Required |
    /// | `checkpointing` | Whether each layer is recomputed in the backward pass |
    /// | `micro_batch` | The script's micro batch, for a config that leaves it open |
    /// | `attention` | `sdpa` (the default), `eager` or `flash_attention_2` |
    /// | `padded` | Whether batches carry a padding mask |
    /// | `lora_rank`, `lora_targets`, `lora_dropout` | PEFT's `r`, `target_modules` and `lora_dropout` |
    /// | `parameters` | A count that stands in for the model's shape. Activations are then left out |
    /// | `reserve` | A size that replaces the allowance for the CUDA context and fragmentation |
    pub fn new(model: &Map, options: &Map) -> Result<Self> {
        if let Some((key, _)) = options.iter().find(|(key, _)| !OPTIONS.contains(&key.as_str())) {
            return Err(Error::config(
                key,
                format!("is not an option; they are {}", listing(OPTIONS, "and")),
            ));
        }
        let given = Fields(options);
        let count = given.whole("parameters", 1, MOST_PARAMETERS)?;
        let shape = if count.is_some() { None } else { Some(read_shape(Fields(model))?) };
        let seq_len = given.whole("seq_len", 1, LONGEST_SEQUENCE)?;
        let training = Training {
            seq_len: seq_len.ok_or_else(|| Error::config("seq_len", "the sequence length is required"))?,
            checkpointing: given.flag("checkpointing")?.unwrap_or(false),
            attention: read_attention(given)?,
            padded: given.flag("padded")?.unwrap_or(false),
            lora: read_lora(given, shape.as_ref())?,
        };
        Ok(Self {
            model: model.clone(),
            options: options.clone(),
            parameters: match &shape {
                Some(shape) => Parameters::of(shape, training.lora.as_ref()),
                None => Parameters::counted(count.unwrap_or_default()),
            },
            shape,
            training,
            micro_batch: given.whole("micro_batch", 1, i64::MAX as u64)?,
            reserve: given.get("reserve").map(|size| parse_size("reserve", size)).transpose()?,
            replays: Default::default(),
        })
    }

    /// As [`Workload::new`], with the model read from a file. A fault in it names the file and the line.
    pub fn from_file(path: &Path, options: &Map) -> Result<Self> {
        with_content(path, &OPTIONS, |model| Self::new(model, options))
    }

    /// The content of the model's `config.json`.
    pub fn model(&self) -> &Map {
        &self.model
    }

    /// The options as they were given.
    pub fn options(&self) -> &Map {
        &self.options
    }

    /// The same workload with checkpointing on or off.
    pub fn with_checkpointing(&self, checkpointing: bool) -> Self {
        let options =
            self.options.iter().cloned().chain([("checkpointing".into(), Value::from(checkpointing))]);
        let training = Training { checkpointing, ..self.training.clone() };
        Self { options: options.collect(), training, replays: Default::default(), ..self.clone() }
    }

    /// Whether layers are recomputed in the backward pass.
    pub fn checkpointing(&self) -> bool {
        self.training.checkpointing
    }

    /// Whether only a parameter count is known, so that activations are left out.
    pub fn is_states_only(&self) -> bool {
        self.shape.is_none()
    }

    /// The number of parameters that are trained.
    pub fn trainable_parameters(&self) -> u64 {
        self.parameters.trainable
    }

    /// The hidden size, from which the Trainer fills bucket sizes.
    pub fn hidden_size(&self) -> Option<u64> {
        let stated = || Fields(&self.model).whole("hidden_size", 1, LARGEST_SIZE).ok().flatten();
        self.shape.as_ref().map(|shape| shape.hidden).or_else(stated)
    }

    /// Refuses a model that Transformers would build but could not run on these sequences.
    pub fn ensure_runnable(&self) -> Result<()> {
        let Some(shape) = &self.shape else { return Ok(()) };
        let seq_len = self.training.seq_len;
        if let Some(positions) = shape.positions.filter(|positions| seq_len > *positions) {
            let cause = format!("{seq_len} is more than the {positions} positions that the model has");
            return Err(Error::config("seq_len", cause));
        }
        if !shape.heads.is_multiple_of(shape.kv_heads) {
            let (groups, heads) = (shape.kv_heads, shape.heads);
            let cause =
                format!("missing, and Transformers' default of {groups} does not divide {heads} heads");
            return Err(Error::config("num_key_value_heads", cause));
        }
        Ok(())
    }

    /// The replay that holds for this weight width and micro batch, made on first use.
    pub(super) fn activations(&self, width: f64, micro_batch: u64) -> Option<&Activations> {
        let (shape, is_single) = (self.shape.as_ref()?, micro_batch == 1);
        let replay = &self.replays[usize::from(width > 2.0)][usize::from(is_single)];
        Some(replay.get_or_init(|| Activations::replay(shape, &self.training, width, is_single)))
    }
}

impl Parameters {
    fn counted(count: u64) -> Self {
        Self { total: count, trainable: count, largest: 0, largest_trainable: 0, tensors: Vec::new() }
    }

    fn of(shape: &Shape, lora: Option<&Lora>) -> Self {
        let sum = |tensors: &[Tensors]| tensors.iter().map(|each| each.size * each.copies).sum();
        let largest = |tensors: &[Tensors]| tensors.iter().map(|each| each.size).max().unwrap_or(0);
        let mut tensors = shape.parameters();
        let frozen = if lora.is_some() { tensors.len() } else { 0 };
        tensors.extend(lora.iter().flat_map(|lora| shape.adapters(&lora.targets, lora.rank)));
        Self {
            total: sum(&tensors),
            trainable: sum(&tensors[frozen..]),
            largest: largest(&tensors),
            largest_trainable: largest(&tensors[frozen..]),
            tensors,
        }
    }
}

fn read_attention(options: Fields<'_>) -> Result<Attention> {
    match options.text("attention")? {
        None | Some("sdpa") => Ok(Attention::Sdpa),
        Some("eager") => Ok(Attention::Eager),
        Some("flash_attention_2" | "flash_attention_3") => Ok(Attention::Flash),
        Some(other) => Err(Error::config(
            "attention",
            format!("must be sdpa, eager, flash_attention_2 or flash_attention_3, not \"{}\"", brief(other)),
        )),
    }
}

fn read_lora(options: Fields<'_>, shape: Option<&Shape>) -> Result<Option<Lora>> {
    let names = options.names("lora_targets")?;
    let has_dropout = options.fraction("lora_dropout")?.is_some_and(|rate| rate > 0.0);
    let Some(rank) = options.whole("lora_rank", 1, LARGEST_SIZE)? else {
        return match (names, has_dropout) {
            (None, false) => Ok(None),
            (Some(_), _) => Err(Error::config("lora_targets", "has no effect without lora_rank")),
            (None, true) => Err(Error::config("lora_dropout", "has no effect without lora_rank")),
        };
    };
    let Some(shape) = shape else {
        return Err(Error::config("lora_rank", "adapters cannot be sized from a parameter count alone"));
    };
    let projections = shape.family.projections();
    // As in PEFT, a name matches the end of a module's path.
    let matches = |name: &str, path: &str| {
        name == "all-linear"
            || path.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    let is_known = |name: &str| projections.iter().any(|(_, path)| matches(name, path));
    if let Some(names) = &names
        && (names.is_empty() || !names.iter().all(|name| is_known(name)))
    {
        let found = names.iter().find(|name| !is_known(name));
        let found = found.map_or("an empty list".to_owned(), |name| format!("\"{}\"", brief(name)));
        let known = listing(projections.iter().map(|(_, path)| path), "and");
        let cause = format!("{found} names no projection of this model; it has {known}, or say all-linear");
        return Err(Error::config("lora_targets", cause));
    }
    let is_target = |(role, path): &&(Role, &str)| match &names {
        Some(names) => names.iter().any(|name| matches(name, path)),
        None => matches!(role, Role::Query | Role::Value | Role::QueryKeyValue),
    };
    let targets = projections.iter().filter(is_target).map(|(role, _)| *role).collect();
    Ok(Some(Lora { rank, targets, has_dropout }))
}
