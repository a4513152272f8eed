//! Reads what the script does to the model: from the Trainer's arguments, TRL's flags, or a framework's recipe.

use super::stated::{Stated, is_on};
use super::{Adapters, Dtype, Frozen, Liger, Loss, Quantization, Sharding, Training};
use crate::launch::Launch;
use crate::libraries::recipes::Framework;
use crate::libraries::trl::{Class, changes};
use crate::value::Value;

const ALL_LINEAR: &str = "all-linear";
const OF_OTHER_METHODS: [&str; 5] =
    ["beta", "dpo_beta", "num_generations", "max_completion_length", "reward_model_path"];
const OTHER_METHOD: &str = "the memory estimate covers pretraining and supervised training only";
const OTHER_TASK: &str = "the memory estimate covers models that predict the next token only";
const OTHER_ADAPTERS: &str =
    "the memory estimate covers plain LoRA only, with nothing else trained beside it";
const OTHER_OPTIMIZER: &str = "the memory of this optimizer is not known";
const OTHER_QUANTIZATION: &str = "the memory estimate covers 4 and 8 bits by bitsandbytes only";
const OTHER_FREEZING: &str =
    "the memory estimate covers frozen embeddings, output layers, vision towers and first layers only";
const OFFLOADED: &str = "offloaded activations are not covered by the memory estimate";
const OWN_KERNELS: &str = "what these kernels hold is not covered by the memory estimate";
/// LLaMA-Factory's model/model_utils/liger_kernel.py.
#[rustfmt::skip]
const LIGER_IN_LLAMAFACTORY: &[&str] = &[
    "gemma", "gemma2", "gemma3", "gemma3_text", "glm4", "glm4v", "gpt_oss", "granite", "llama", "llava", "mistral",
    "mixtral", "mllama", "olmo2", "paligemma", "phi3", "qwen2", "qwen2_5_vl", "qwen2_vl", "qwen3", "qwen3_5",
    "qwen3_5_moe", "qwen3_moe", "qwen3_next",
];

impl Training {
    /// Adds what a launch says of the model: its dtype, adapters, quantization, frozen parts, loss and kernels.
    pub fn with_method_of(mut self, launch: &Launch) -> Self {
        let mut stated = Stated::of(launch);
        self.transformers = launch.trainer.as_ref().map(|arguments| arguments.schema.version);
        self.read_trainer(&mut stated);
        match launch.recipe.as_ref().map(|recipe| (recipe.framework, recipe.command)) {
            Some((Framework::LlamaFactory, _)) => self.read_llamafactory(&mut stated),
            Some((Framework::Axolotl, _)) => self.read_axolotl(&mut stated),
            Some((Framework::Swift, command)) => self.read_swift(&mut stated, command),
            Some((Framework::Trl, _)) | None => self.read_program(&mut stated),
        }
        self.uncovered.append(&mut stated.uncovered);
        self
    }

    fn read_trainer(&mut self, stated: &mut Stated) {
        // The program may assign to the argument, which hides its value. The flag is then the best word on it.
        let mut flags = ["activation_checkpointing", "gradient_checkpointing"].into_iter();
        let flag = flags.find_map(|name| stated.written(name)?.value().filter(|value| !value.is_null()));
        self.checkpointing = self.checkpointing.or(flag.map(is_on));
        let options = stated.section(&["activation_checkpointing_kwargs", "gradient_checkpointing_kwargs"]);
        let asked = options.and_then(|options| options.get("use_reentrant").map(Value::is_truthy));
        self.is_reentrant = self.is_reentrant.or(asked);
        if stated.is_on(&["use_liger_kernel", "enable_liger_kernel", "use_liger"], "loss") {
            let config = stated.section(&["liger_kernel_config"]).unwrap_or_default();
            let is_on = |name, default| config.get(name).map_or(default, Value::is_truthy);
            let is_by_trainer = stated.is_on(&["use_liger_kernel", "use_liger"], "loss");
            self.liger = Some(Liger {
                norms: is_on("rms_norm", true),
                rotary: is_on("rope", true),
                gated: is_on("swiglu", true) && is_on("geglu", true),
                loss: true,
                types: (!is_by_trainer).then_some(LIGER_IN_LLAMAFACTORY),
            });
            self.loss = match is_on("cross_entropy", false) {
                true => Loss::Fused,
                false if is_on("fused_linear_cross_entropy", true) => Loss::FusedLinear,
                false => Loss::Standard,
            };
        }
    }

    /// TRL's `ModelConfig`, and the names that other programs commonly give the same flags.
    fn read_program(&mut self, stated: &mut Stated) {
        self.load_in(stated.word(&["dtype", "torch_dtype"], "dtype"));
        if stated.is_on(&["use_peft", "use_lora", "lora_enable", "use_peft_lora"], "lora_rank") {
            let mut targets = stated.names(&["lora_target_modules", "target_modules"], "lora_rank");
            // A program of its own may pick any, and these cost the most.
            if targets.is_empty() && stated.launch.trl.is_none() {
                targets.push(ALL_LINEAR.into());
            }
            self.adapt(stated, &["lora_r", "lora_rank"], targets);
            stated
                .refuse_any(&["lora_modules_to_save", "lora_target_parameters", "use_dora"], OTHER_ADAPTERS);
        }
        let bits = if stated.is_on(&["load_in_4bit", "use_4bit_quantization"], "quantization") {
            Some(4.0)
        } else if stated.is_on(&["load_in_8bit", "use_8bit_quantization"], "quantization") {
            Some(8.0)
        } else {
            stated.number(&["bits"], "quantization").filter(|bits| *bits < 16.0)
        };
        let double = ["use_bnb_nested_quant", "use_nested_quant", "double_quant"];
        self.quantize(stated, bits, &["bnb_4bit_quant_type", "quant_type"], &double);
        stated.refuse_any(&["activation_offloading"], OFFLOADED);
        stated.refuse_any(&["use_unsloth"], OWN_KERNELS);
        // Where the program's classes are not seen, these settings show that it trains on preferences or rewards.
        if let Some(key) = OF_OTHER_METHODS.into_iter().find(|key| stated.written(key).is_some()) {
            stated.refuse(key, OTHER_METHOD, "");
        }

        let Some(trl) = &stated.launch.trl else { return };
        let trains = |class: &&Class| class.derives_from("TrainingArguments");
        if trl.classes.iter().filter(trains).any(|class| !class.derives_from("SFTConfig")) {
            stated.refuse("trl", OTHER_METHOD, "");
        }
        let Some(release) = trl.release_with("SFTConfig") else { return };
        if release >= changes::CHECKPOINTING_NULL_BY_DEFAULT
            && trl.value("gradient_checkpointing") == Some(&Value::Null)
        {
            self.checkpointing.get_or_insert(true);
        }
        self.kbit_upcast = release < changes::NO_KBIT_PREPARATION
            && self.quantization.is_some()
            && !self.sharding.splits_weights();
        let is_chunked = match stated.word(&["loss_type"], "loss").as_deref() {
            _ if release >= changes::LOSS_ALWAYS_CHUNKED => true,
            Some(name) => name == "chunked_nll",
            None => release >= changes::LOSS_CHUNKED_BY_DEFAULT && self.loss == Loss::Standard,
        };
        if is_chunked {
            self.loss = Loss::Chunked;
        }
    }

    /// Upstream: model/adapter.py and model/model_utils/checkpointing.py.
    fn read_llamafactory(&mut self, stated: &mut Stated) {
        if stated.word(&["stage"], "").is_some_and(|stage| stage != "sft" && stage != "pt") {
            stated.refuse("stage", OTHER_METHOD, "");
        }
        let is_pure = stated.is_on(&["pure_bf16"], "dtype");
        self.loaded = self.precision.mixed_dtype().or(is_pure.then_some(Dtype::Bf16));
        self.loads_as_saved = true;
        self.upcasts_trained = !is_pure;
        if !stated.is_on(&["disable_gradient_checkpointing"], "checkpointing") {
            self.checkpointing = Some(true);
            let is_second = matches!(self.sharding, Sharding::Fsdp(fsdp) if fsdp.version == 2);
            self.is_reentrant = Some(!is_second && stated.is_on(&["use_reentrant_gc"], ""));
        }
        self.frozen.vision = stated.is_on(&["freeze_vision_tower"], "frozen");
        match stated.word(&["finetuning_type"], "lora_rank").as_deref() {
            Some("lora") => {
                let targets = stated.names(&["lora_target"], "lora_rank");
                self.adapt(
                    stated,
                    &["lora_rank"],
                    if targets == ["all"] { vec![ALL_LINEAR.into()] } else { targets },
                );
                stated.refuse_any(&["additional_target", "use_dora"], OTHER_ADAPTERS);
            }
            Some("freeze") => {
                let last =
                    stated.number(&["freeze_trainable_layers"], "frozen_layers").filter(|count| *count > 0.0);
                if last.is_none() || stated.names(&["freeze_trainable_modules"], "") != ["all"] {
                    stated.refuse("finetuning_type", OTHER_FREEZING, "");
                }
                stated.refuse_any(&["freeze_extra_modules", "use_llama_pro"], OTHER_FREEZING);
                let all_but_last = last.map(|count| count as u64);
                self.frozen = Frozen { embeddings: true, head: true, vision: true, layers: 0, all_but_last };
            }
            Some("full") | None => stated.refuse_any(&["freeze_language_model"], OTHER_FREEZING),
            Some(_) => stated.refuse("finetuning_type", OTHER_ADAPTERS, ""),
        }
        let bits = stated.number(&["quantization_bit"], "quantization");
        self.quantize_by(
            stated,
            "quantization_method",
            bits,
            &["quantization_type"],
            &["double_quantization"],
        );
        stated.refuse_any(
            &["use_galore", "use_badam", "use_apollo", "use_adam_mini", "use_muon"],
            OTHER_OPTIMIZER,
        );
        stated.refuse_any(&["use_unsloth", "use_unsloth_gc"], OWN_KERNELS);
    }

    /// Upstream: loaders/model.py, and `resolve_dtype` in utils/config/__init__.py.
    fn read_axolotl(&mut self, stated: &mut Stated) {
        stated.refuse_any(&["rl", "reward_model", "process_reward_model"], OTHER_METHOD);
        let is_fp16 = stated.is_on(&["fp16", "float16"], "dtype");
        let is_bf16 = !is_fp16 && stated.is_on(&["bf16", "bfloat16"], "dtype");
        self.loaded = Some(if is_bf16 {
            Dtype::Bf16
        } else if is_fp16 {
            Dtype::Fp16
        } else {
            Dtype::Fp32
        });
        match stated.word(&["adapter"], "lora_rank").as_deref() {
            None | Some("") => stated.refuse_any(&["unfrozen_parameters"], OTHER_FREEZING),
            Some("lora" | "qlora") => {
                let targets = match stated.is_on(&["lora_target_linear"], "lora_rank") {
                    true => vec![ALL_LINEAR.into()],
                    false => stated.names(&["lora_target_modules"], "lora_rank"),
                };
                self.adapt(stated, &["lora_r"], targets);
                stated.refuse_any(
                    &["lora_modules_to_save", "lora_target_parameters", "peft_use_dora"],
                    OTHER_ADAPTERS,
                );
            }
            Some(_) => stated.refuse("adapter", OTHER_ADAPTERS, ""),
        }
        if stated.is_on(&["load_in_4bit"], "quantization") {
            self.quantization = Some(Quantization::Nf4Double);
        } else if stated.is_on(&["load_in_8bit"], "quantization") {
            self.quantization = Some(Quantization::Int8);
        }
        stated.refuse_any(&["gptq", "quantize_moe_experts", "model_quantization_config"], OTHER_QUANTIZATION);
        let [norms, rotary, gated] =
            ["liger_rms_norm", "liger_rope", "liger_glu_activation"].map(|name| stated.is_on(&[name], ""));
        let mut is_on = |name| stated.is_on(&[name], "loss");
        let has_linear_loss = is_on("liger_fused_linear_cross_entropy");
        if norms || rotary || gated || has_linear_loss {
            // Axolotl gives any type of model the fused loss.
            self.liger = Some(Liger { norms, rotary, gated, ..Liger::default() });
        }
        if has_linear_loss || is_on("cut_cross_entropy") {
            self.loss = Loss::FusedLinear;
        } else if is_on("liger_cross_entropy") {
            self.loss = Loss::Fused;
        }
        if stated
            .word(&["gradient_checkpointing"], "checkpointing")
            .is_some_and(|how| how.contains("offload"))
        {
            stated.refuse("gradient_checkpointing", OFFLOADED, "");
        }
        stated.refuse_any(&["activation_offloading"], OFFLOADED);
        stated.refuse_split(&["sequence_parallel_degree", "context_parallel_size", "tensor_parallel_size"]);
    }

    fn read_swift(&mut self, stated: &mut Stated, command: &str) {
        if command == "rlhf" {
            stated.refuse("rlhf_type", OTHER_METHOD, "");
        }
        if stated.word(&["task_type"], "").is_some_and(|task| task != "causal_lm") {
            stated.refuse("task_type", OTHER_TASK, "");
        }
        self.load_in(stated.word(&["torch_dtype"], "dtype").or(Some("auto".into())));
        self.frozen.vision = stated.is_on(&["freeze_vit"], "frozen");
        match stated.word(&["tuner_type", "train_type"], "lora_rank").as_deref() {
            Some("lora") => {
                let targets = stated.names(&["target_modules"], "lora_rank");
                self.adapt(stated, &["lora_rank"], targets);
                stated.refuse_any(&["modules_to_save", "target_regex", "use_dora"], OTHER_ADAPTERS);
            }
            Some("full") | None => {
                let keys =
                    ["freeze_llm", "freeze_parameters", "freeze_parameters_ratio", "freeze_parameters_regex"];
                stated.refuse_any(&keys, OTHER_FREEZING);
            }
            Some(_) => stated.refuse("tuner_type", OTHER_ADAPTERS, ""),
        }
        let bits = stated.number(&["quant_bits"], "quantization");
        self.quantize_by(
            stated,
            "quant_method",
            bits,
            &["bnb_4bit_quant_type"],
            &["bnb_4bit_use_double_quant"],
        );
        stated.refuse_any(&["use_galore"], OTHER_OPTIMIZER);
        stated.refuse_split(&["sequence_parallel_size"]);
    }

    fn load_in(&mut self, name: Option<String>) {
        self.loads_as_saved = name.as_deref() == Some("auto");
        self.loaded = name.as_deref().and_then(Dtype::of_weights);
    }

    fn adapt(&mut self, stated: &mut Stated, rank: &[&'static str], targets: Vec<String>) {
        let has_dropout = stated.number(&["lora_dropout"], "lora_rank").is_some_and(|rate| rate > 0.0);
        let targets = (!targets.is_empty()).then(|| targets.into());
        match stated
            .number(rank, "lora_rank")
            .filter(|rank| (1.0..=Adapters::LARGEST_RANK as f64).contains(rank))
        {
            Some(rank) => self.adapters = Some(Adapters { rank: rank as u64, targets, has_dropout }),
            None => stated.refuse(rank[0], "the adapters' rank is not known", "lora_rank"),
        }
    }

    fn quantize_by(
        &mut self,
        stated: &mut Stated,
        method: &'static str,
        bits: Option<f64>,
        kind: &[&'static str],
        double: &[&'static str],
    ) {
        match stated.word(&[method], "quantization").as_deref() {
            Some("bnb" | "bitsandbytes") => self.quantize(stated, bits, kind, double),
            Some(_) if bits.is_some() => stated.refuse(method, OTHER_QUANTIZATION, ""),
            _ => {}
        }
    }

    fn quantize(
        &mut self,
        stated: &mut Stated,
        bits: Option<f64>,
        kind: &[&'static str],
        double: &[&'static str],
    ) {
        self.quantization = match bits {
            None => None,
            Some(8.0) => Some(Quantization::Int8),
            Some(4.0) => {
                let is_fp4 = stated.word(kind, "quantization").as_deref() == Some("fp4");
                Some(match (is_fp4, stated.is_on(double, "quantization")) {
                    (false, false) => Quantization::Nf4,
                    (false, true) => Quantization::Nf4Double,
                    (true, false) => Quantization::Fp4,
                    (true, true) => Quantization::Fp4Double,
                })
            }
            Some(_) => return stated.refuse("quantization", OTHER_QUANTIZATION, ""),
        };
    }
}
