//! Optimizers, by the tensors that they need for each parameter.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Optimizer {
    /// The tensors that it keeps.
    pub moments: u8,
    /// Those that it makes during a step.
    pub temporaries: u8,
    pub storage: Storage,
    /// Whether its moments lie in memory that the driver moves to the host when the GPU fills up.
    pub is_paged: bool,
    /// Whether it gets its gradients as one flat copy.
    pub flattens_gradients: bool,
    /// False if it is only counted as Adam.
    pub is_known: bool,
}

/// How an optimizer stores a moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// In the dtype of the weights that it updates, as torch's do.
    LikeWeights,
    Fp32,
    /// A byte for each element, with a scale for each block, as bitsandbytes does.
    EightBit,
    /// In fp32, and of a matrix only a row and a column, as Adafactor does.
    Factored,
}

/// The values of the Trainer's `optim` whose memory is known.
///
/// torch's unfused optimizers work on all their tensors at once on a GPU, through a copy of the denominators.
const NAMED: [(&str, Optimizer); 23] = [
    ("adamw_torch_fused", Optimizer::ADAM),
    ("adamw_apex_fused", Optimizer::ADAM),
    ("adamw_torch", Optimizer::of_torch(2, 1)),
    ("adamw_hf", Optimizer::ADAM),
    ("adagrad", Optimizer::of_torch(1, 1)),
    ("rmsprop", Optimizer::of_torch(1, 1)),
    ("sgd", Optimizer::of_torch(0, 0)),
    ("adafactor", Optimizer::storing(1, Storage::Factored)),
    ("adamw_8bit", Optimizer::storing(2, Storage::EightBit)),
    ("adamw_bnb_8bit", Optimizer::storing(2, Storage::EightBit)),
    ("paged_adamw_8bit", Optimizer::paged(2, Storage::EightBit)),
    ("paged_adamw_32bit", Optimizer::paged(2, Storage::Fp32)),
    ("lion_8bit", Optimizer::storing(1, Storage::EightBit)),
    ("lion_32bit", Optimizer::storing(1, Storage::Fp32)),
    ("paged_lion_8bit", Optimizer::paged(1, Storage::EightBit)),
    ("paged_lion_32bit", Optimizer::paged(1, Storage::Fp32)),
    ("ademamix", Optimizer::storing(3, Storage::Fp32)),
    ("ademamix_8bit", Optimizer::storing(3, Storage::EightBit)),
    ("paged_ademamix_8bit", Optimizer::paged(3, Storage::EightBit)),
    ("paged_ademamix_32bit", Optimizer::paged(3, Storage::Fp32)),
    ("rmsprop_bnb", Optimizer::storing(1, Storage::Fp32)),
    ("rmsprop_bnb_8bit", Optimizer::storing(1, Storage::EightBit)),
    ("rmsprop_bnb_32bit", Optimizer::storing(1, Storage::Fp32)),
];

impl Optimizer {
    /// Adam as one kernel, which needs nothing beside its two moments.
    pub const ADAM: Self = Self::storing(2, Storage::LikeWeights);
    pub const UNKNOWN: Self = Self { is_known: false, ..Self::ADAM };

    /// The optimizer that the Trainer's `optim` names, if its memory is known.
    pub fn named(name: &str) -> Option<Self> {
        NAMED.iter().find(|(known, _)| *known == name).map(|(_, optimizer)| *optimizer)
    }

    /// The names that [`Optimizer::named`] knows.
    pub fn names() -> impl Iterator<Item = &'static str> {
        NAMED.iter().map(|(name, _)| *name)
    }

    const fn storing(moments: u8, storage: Storage) -> Self {
        Self { moments, temporaries: 0, storage, is_paged: false, flattens_gradients: false, is_known: true }
    }

    const fn of_torch(moments: u8, temporaries: u8) -> Self {
        Self { temporaries, ..Self::storing(moments, Storage::LikeWeights) }
    }

    const fn paged(moments: u8, storage: Storage) -> Self {
        Self { is_paged: true, ..Self::storing(moments, storage) }
    }
}

impl Default for Optimizer {
    fn default() -> Self {
        Self::ADAM
    }
}
