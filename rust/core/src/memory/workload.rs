//! A model, and what the training script does with it.

use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};

use super::activations::{Activations, Variant};
use super::file::with_content;
use super::keywords::Keywords;
use super::model::{Lora, Parameters, Shape, read_shape, stated_hidden_size};
use super::options::{Attention, WorkloadOptions};
use super::size::parse_size;
use crate::error::{Error, Result};
use crate::training::{Adapters, Dtype, FromScript, Frozen, Loss, Sharding, Training};
use crate::typed::from_map;
use crate::value::Map;
use crate::version::Version;

/// The script's choices that shape the forward pass.
#[derive(Clone, Debug)]
pub(super) struct Forward {
    pub seq_len: u64,
    pub attention: Attention,
    pub padded: bool,
    /// For each sample.
    pub image_patches: u64,
    pub lora: Option<Lora>,
    pub keeps_logits: bool,
    pub frozen: Frozen,
}

/// The model as one run sets it up, with a replay of its passes.
#[derive(Debug)]
pub(super) struct Replay {
    adapters: Option<Adapters>,
    transformers: Option<Version>,
    frozen: Frozen,
    variant: Variant,
    pub parameters: Parameters,
    /// `None` if only a parameter count is known.
    pub activations: Option<Activations>,
}

/// All that decides memory apart from the [`Training`].
#[derive(Clone, Debug)]
pub struct Workload {
    model: Map,
    options: Map,
    /// `None` if only a parameter count is known.
    pub(super) shape: Option<Shape>,
    pub(super) forward: Forward,
    pub(super) leaves_out_images: bool,
    parameters: Parameters,
    pub(super) reserve: Option<u64>,
    from_script: FromScript,
    pub(super) keywords: Keywords,
    replays: Arc<RwLock<Vec<Arc<Replay>>>>,
}

impl Workload {
    /// Takes the content of a model's `config.json`, and the options that options.rs lists.
    pub fn new(model: &Map, options: &Map) -> Result<Self> {
        let given: WorkloadOptions = from_map(options)?;
        Self::of_shape(model, shape_unless_counted(model, &given)?, options, &given)
    }

    /// As [`Workload::new`], with the model read from a file. A fault in it names the file and the line.
    pub fn from_file(path: &Path, options: &Map) -> Result<Self> {
        let given: WorkloadOptions = from_map(options)?;
        let (model, shape) =
            with_content(path, |model| Ok((model.clone(), shape_unless_counted(model, &given)?)))?;
        Self::of_shape(&model, shape, options, &given)
    }

    fn of_shape(model: &Map, shape: Option<Shape>, options: &Map, given: &WorkloadOptions) -> Result<Self> {
        let seq_len =
            given.seq_len.ok_or_else(|| Error::config("seq_len", "the sequence length is required"))?;
        let keywords = Keywords::new(given)?;
        let run = keywords.over(&Training::default())?;
        let built = shape.as_ref().map(|shape| shape.under(run.transformers));
        let lora = lora(built.as_ref(), run.adapters.as_ref())?;
        Ok(Self {
            model: model.clone(),
            options: options.clone(),
            parameters: match &built {
                Some(shape) => Parameters::of(shape, lora.as_ref(), run.frozen),
                None => Parameters::counted(given.parameters.map_or(0, |count| count.0)),
            },
            from_script: FromScript {
                hidden_size: shape.as_ref().map(|shape| shape.hidden).or_else(|| stated_hidden_size(model)),
                micro_batch: given.micro_batch.map(|size| size.0),
            },
            leaves_out_images: given.image_patches.is_none() && shape.as_ref().is_some_and(Shape::has_tower),
            shape,
            forward: Forward {
                seq_len: seq_len.0,
                attention: given.attention,
                padded: given.padded,
                image_patches: given.image_patches.map_or(0, |count| count.0),
                lora,
                keeps_logits: given.keeps_logits,
                frozen: Frozen::default(),
            },
            reserve: given.reserve.as_ref().map(|size| parse_size("reserve", size)).transpose()?,
            keywords,
            replays: Default::default(),
        })
    }

    /// The content of the model's `config.json`.
    pub fn model(&self) -> &Map {
        &self.model
    }

    /// The options as they were given.
    pub fn options(&self) -> &Map {
        &self.options
    }

    /// What a [`Training`] takes from the script where its settings are open.
    pub fn script(&self) -> FromScript {
        self.from_script
    }

    /// A run with the caller's keywords, which win over what the launch says.
    pub fn completed(&self, training: &Training) -> Result<Training> {
        let mut run = self.keywords.over(training)?;
        if run.loads_as_saved && run.loaded.is_none() {
            let keys = ["dtype", "torch_dtype", "text_config.dtype", "text_config.torch_dtype"];
            run.loaded = keys.iter().find_map(|key| Dtype::of_weights(self.model.at(key)?.as_text()?));
        }
        if let Some((trained, shape)) = run.frozen.all_but_last.zip(self.shape.as_ref()) {
            run.frozen.layers = shape.depth().saturating_sub(trained);
        }
        if let Some((liger, shape)) = run.liger.filter(|liger| liger.loss).zip(self.shape.as_ref()) {
            run.loss = match (run.loss, shape.patches(liger)) {
                (Loss::Fused | Loss::FusedLinear, None) => Loss::Standard,
                (Loss::FusedLinear, Some(patches)) => patches.loss,
                (asked, _) => asked,
            };
        }
        // Without mixed precision, FSDP trains in whatever the weights are loaded in.
        run.open.precision &= run.loaded.is_none() || !matches!(run.sharding, Sharding::Fsdp(_));
        Ok(run)
    }

    /// Whether only a parameter count is known, so that activations are left out.
    pub fn is_states_only(&self) -> bool {
        self.shape.is_none()
    }

    pub fn trainable_parameters(&self) -> u64 {
        self.parameters.trainable
    }

    /// Refuses a model that Transformers would build but could not run on these sequences.
    pub fn ensure_runnable(&self) -> Result<()> {
        self.shape.as_ref().map_or(Ok(()), |shape| shape.ensure_runnable(self.forward.seq_len))
    }

    /// The replay of a variant, made on first use.
    pub(super) fn replay(&self, training: &Training, variant: Variant) -> Result<Arc<Replay>> {
        let (adapters, transformers, frozen) =
            (training.adapters.as_ref(), training.transformers, training.frozen);
        let is_wanted = |made: &&Arc<Replay>| {
            made.variant == variant
                && made.adapters.as_ref() == adapters
                && (made.transformers, made.frozen) == (transformers, frozen)
        };
        if let Some(made) = self.replays.read().unwrap_or_else(PoisonError::into_inner).iter().find(is_wanted)
        {
            return Ok(Arc::clone(made));
        }
        let shape = self.shape.as_ref().map(|shape| shape.under(transformers));
        let shape = shape.as_ref();
        if let Some(depth) = shape.map(Shape::depth).filter(|depth| frozen.layers > *depth) {
            return Err(Error::config(
                "frozen_layers",
                format!("{} is more than the model's {depth} layers", frozen.layers),
            ));
        }
        let forward = Forward { lora: lora(shape, adapters)?, frozen, ..self.forward.clone() };
        let made = Arc::new(Replay {
            adapters: adapters.cloned(),
            transformers,
            frozen,
            variant,
            parameters: shape.map_or_else(
                || self.parameters.clone(),
                |shape| Parameters::of(shape, forward.lora.as_ref(), frozen),
            ),
            activations: shape.map(|shape| Activations::replay(shape, &forward, variant)).transpose()?,
        });
        self.replays.write().unwrap_or_else(PoisonError::into_inner).push(Arc::clone(&made));
        Ok(made)
    }
}

fn lora(shape: Option<&Shape>, adapters: Option<&Adapters>) -> Result<Option<Lora>> {
    let Some(&Adapters { rank, ref targets, has_dropout }) = adapters else { return Ok(None) };
    let shape = shape
        .ok_or_else(|| Error::config("lora_rank", "adapters cannot be sized from a parameter count alone"))?;
    Ok(Some(Lora { rank, targets: shape.adapted_by(targets.as_deref(), has_dropout)?, has_dropout }))
}

fn shape_unless_counted(model: &Map, options: &WorkloadOptions) -> Result<Option<Shape>> {
    options.parameters.is_none().then(|| read_shape(model)).transpose()
}
