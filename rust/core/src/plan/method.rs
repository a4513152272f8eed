//! What is trained: all the weights, or adapters on 16-bit or quantized ones.

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::map;
use crate::training::{Adapters, Dtype, Quantization, Training};
use crate::value::{Map, Value};

const OF_ADAPTERS: [&str; 3] = ["lora_rank", "lora_targets", "lora_dropout"];
const OF_QUANTIZATION: [&str; 2] = ["quantization", "kbit_upcast"];

/// The one that changes the result least comes first.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Full,
    Lora,
    Qlora,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Lora => "lora",
            Self::Qlora => "qlora",
        }
    }

    /// The one that a workload's options describe.
    pub(super) fn of(options: &Map) -> Self {
        let has = |keyword| options.get(keyword).is_some_and(Value::is_truthy);
        match (has("quantization"), has("lora_rank")) {
            (true, true) => Self::Qlora,
            (false, true) => Self::Lora,
            (_, false) => Self::Full,
        }
    }

    fn unused_keywords(self) -> impl Iterator<Item = &'static str> {
        let of_adapters = OF_ADAPTERS.into_iter().filter(move |_| self == Self::Full);
        of_adapters.chain(OF_QUANTIZATION.into_iter().filter(move |_| self != Self::Qlora))
    }

    /// A workload's options for each of the methods, with the usual adapters and quantization unless they are given.
    pub(super) fn options_of_each(methods: &[Self], options: &Map) -> Result<Vec<(Self, Map)>> {
        let is_given = |keyword: &&str| options.get(keyword).is_some_and(Value::is_truthy);
        if let Some(idle) = methods.iter().max().and_then(|widest| widest.unused_keywords().find(is_given)) {
            return Err(Error::config(idle, "has no effect with these methods"));
        }
        let usual = map! {
            "lora_rank" => Adapters::USUAL_RANK as i64,
            "lora_targets" => "all-linear",
            "quantization" => Quantization::Nf4Double.name(),
        };
        let whole = usual.merge(&options.iter().filter(|(_, value)| !value.is_null()).cloned().collect());
        let own = |method: Self| {
            method.unused_keywords().fold(whole.clone(), |options, keyword| options.with(keyword, None))
        };
        Ok(methods.iter().map(|method| (*method, own(*method))).collect())
    }
}

/// How the script must load and adapt the model, under the names of TRL's `ModelConfig`. Empty without adapters.
pub(super) fn model_arguments(run: &Training, options: &Map) -> Map {
    let Some(adapters) = &run.adapters else { return Map::default() };
    let dtype = match run.precision.compute() {
        Dtype::Bf16 => "bfloat16",
        Dtype::Fp16 => "float16",
        _ => "float32",
    };
    let targets = adapters
        .targets
        .as_ref()
        .map(|names| names.iter().map(|name| name.as_str().into()).collect::<Vec<Value>>());
    let lora = map! {
        "dtype" => dtype,
        "use_peft" => true,
        "lora_r" => adapters.rank as i64,
        // Written out, because TRL's default is not zero.
        "lora_dropout" => options.get("lora_dropout").and_then(Value::as_number).unwrap_or(0.0),
    };
    let quantization = match run.quantization {
        None => Map::default(),
        Some(Quantization::Int8) => map! { "load_in_8bit" => true },
        Some(kind) => {
            let (name, is_double) =
                kind.name().split_once('-').map_or((kind.name(), false), |(name, _)| (name, true));
            // Only weights that are stored as floats can be sharded.
            map! { "load_in_4bit" => true, "bnb_4bit_quant_type" => name, "use_bnb_nested_quant" => is_double }
                .with("bnb_4bit_quant_storage", run.sharding.splits_weights().then(|| dtype.into()))
        }
    };
    lora.with("lora_target_modules", targets.map(Value::from)).merge(&quantization)
}
