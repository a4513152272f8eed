//! The frameworks, and how a recipe shows whose it is.

use crate::schema::Library;
use crate::value::Map;

macro_rules! library {
    ($package:literal, $title:literal, $folder:literal) => {
        Library::new(
            $package,
            $title,
            [
                include_str!(concat!("../../../data/", $folder, "/keys.json")),
                include_str!(concat!("../../../data/", $folder, "/overlay.hjson")),
            ],
            &[""],
        )
    };
}

pub static LLAMAFACTORY: Library = library!("llamafactory", "LLaMA-Factory", "llamafactory");
pub static SWIFT: Library = library!("ms-swift", "ms-swift", "swift");
pub static AXOLOTL: Library = library!("axolotl", "Axolotl", "axolotl");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framework {
    /// Also any program that takes the Trainer's arguments from a file.
    Trl,
    LlamaFactory,
    Axolotl,
    Swift,
}

const TRAINER_KEYS: [&str; 7] = [
    "model_name_or_path",
    "dataset_name",
    "output_dir",
    "per_device_train_batch_size",
    "num_train_epochs",
    "lr_scheduler_type",
    "save_strategy",
];

/// LLaMA-Factory and ms-swift hand a recipe with one of these to Megatron, which has arguments of its own.
pub(super) const MEGATRON_KEYS: [&str; 5] = [
    "tensor_model_parallel_size",
    "pipeline_model_parallel_size",
    "expert_model_parallel_size",
    "global_batch_size",
    "micro_batch_size",
];

impl Framework {
    /// Every recipe holds one of these words, so a search need not parse a file that has none.
    pub const TELLTALES: [&str; 8] = [
        "base_model",
        "model_name_or_path",
        "per_device_train_batch_size",
        "num_train_epochs",
        "train_type",
        "tuner_type",
        "rlhf_type",
        "split_dataset_ratio",
    ];

    /// The framework whose training the keys describe.
    pub fn of(config: &Map) -> Option<Self> {
        let count = |keys: &[&str]| keys.iter().filter(|key| config.get(key).is_some()).count();
        let names = |key| config.get(key).is_some_and(|value| value.as_text().is_some());
        let axolotl_keys =
            ["datasets", "pretraining_dataset", "micro_batch_size", "sequence_len", "num_epochs", "adapter"];
        if names("base_model")
            && count(&axolotl_keys) > 1
            && count(&["datasets", "pretraining_dataset", "sequence_len"]) > 0
        {
            Some(Self::Axolotl)
        } else if names("model_name_or_path")
            && count(&["stage", "finetuning_type", "template", "cutoff_len"]) > 1
        {
            // The same keys describe chatting with a model and exporting it.
            (count(&["output_dir", "do_train", "dataset", "eval_dataset"]) > 0).then_some(Self::LlamaFactory)
        } else if names("model")
            && count(&["train_type", "tuner_type", "rlhf_type", "split_dataset_ratio"]) > 0
        {
            Some(Self::Swift)
        } else {
            (count(&TRAINER_KEYS) >= 2).then_some(Self::Trl)
        }
    }

    /// The same for YAML that cannot be parsed, going by the names that its lines start with.
    pub fn of_broken(text: &str) -> Option<Self> {
        const MOST_LINES: usize = 2000;
        let names = text.lines().take(MOST_LINES).filter_map(|line| line.split_once(':'));
        Self::of(&names.collect())
    }

    /// The framework's own keys. A recipe of the kind `Trl` has those of whatever program reads it.
    pub fn library(self) -> Option<&'static Library> {
        match self {
            Self::Trl => None,
            Self::LlamaFactory => Some(&LLAMAFACTORY),
            Self::Axolotl => Some(&AXOLOTL),
            Self::Swift => Some(&SWIFT),
        }
    }

    /// The command as users type it.
    pub fn command(self) -> &'static str {
        match self {
            Self::LlamaFactory => "llamafactory-cli",
            Self::Swift => "swift",
            Self::Axolotl => "axolotl",
            Self::Trl => "trl",
        }
    }

    pub fn title(self) -> &'static str {
        self.library().map_or("TRL", |library| library.title)
    }
}
