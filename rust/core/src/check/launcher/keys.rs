//! The keys of a launcher file: where each belongs, what it takes and when it is read.

use super::form::Form::{self, *};

/// When a key's value is read, and so can stop the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Always,
    /// On any launch but a TPU's.
    NotTpu,
    /// On a launch on these machines that is not a TPU's.
    Local,
    /// The launcher starts the script once, itself or through mpirun.
    Simple,
    /// torchrun starts the script on several machines.
    Rendezvous,
    DeepSpeed,
    /// DeepSpeed without a file of its own.
    Plugin,
    /// DeepSpeed's launcher reaches the machines of a hostfile.
    Hostfile,
    Fsdp,
    Fsdp1,
    Fsdp2,
    SizeWrap,
    ClassWrap,
    Megatron,
    Parallel,
    ContextParallel,
    SequenceParallel,
    Dynamo,
    Inductor,
    Fp8,
    TransformerEngine,
    TorchAo,
}
use When::*;

/// One key, under the name that it has among the launcher's arguments.
#[derive(Debug)]
pub struct Key {
    pub name: &'static str,
    pub form: Form,
    pub when: When,
    /// `null` stands for the default.
    pub nullable: bool,
}

const fn key(name: &'static str, form: Form, when: When) -> Key {
    Key { name, form, when, nullable: false }
}

const fn optional(name: &'static str, form: Form, when: When) -> Key {
    Key { nullable: true, ..key(name, form, when) }
}

const fn free(name: &'static str) -> Key {
    optional(name, Any, Always)
}

/// A nested section. The launcher pours all of them into one set of arguments, in this order.
#[derive(Debug)]
pub struct Section {
    pub name: &'static str,
    /// The launcher puts this before each key that lacks it.
    pub prefix: &'static str,
    pub when: When,
    /// What makes the launcher read it, as words to follow "unless".
    pub condition: &'static str,
    pub keys: &'static [Key],
}

impl Section {
    /// The argument that a key of this section sets.
    pub fn argument(&self, written: &str) -> String {
        let prefix = if written.starts_with(self.prefix) { "" } else { self.prefix };
        format!("{prefix}{written}")
    }
}

pub const STRATEGIES: &[&str] =
    &["FULL_SHARD", "SHARD_GRAD_OP", "NO_SHARD", "HYBRID_SHARD", "HYBRID_SHARD_ZERO2"];

#[rustfmt::skip]
const DISTRIBUTED_TYPES: &[&str] = &[
    "NO", "MULTI_GPU", "DEEPSPEED", "FSDP", "MEGATRON_LM", "XLA", "MULTI_CPU", "MULTI_NPU", "MULTI_MLU", "MULTI_SDAA",
    "MULTI_MUSA", "MULTI_XPU", "MULTI_HPU", "MULTI_NEURON",
];

#[rustfmt::skip]
const DYNAMO_BACKENDS: &[&str] = &[
    "NO", "INDUCTOR", "EAGER", "AOT_EAGER", "AOT_TS_NVFUSER", "NVPRIMS_NVFUSER", "CUDAGRAPHS", "OFI", "FX2TRT", "ONNXRT",
    "TENSORRT", "AOT_TORCHXLA_TRACE_ONCE", "TORCHXLA_TRACE_ONCE", "TVM", "HPU_BACKEND", "NEURON",
];

const DYNAMO_MODES: &[&str] =
    &["default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs", "lite"];
const DYNAMO_BACKEND: Key = optional("dynamo_backend", AnyCase(DYNAMO_BACKENDS), Dynamo);

/// The top-level keys of every launcher file. `fp16` and `dynamo_backend` are old forms that it converts.
pub static COMMON: &[Key] = &[
    key("compute_environment", Exact(&["LOCAL_MACHINE", "AMAZON_SAGEMAKER"]), Always),
    optional("mixed_precision", AnyCase(&["no", "fp16", "bf16", "fp8"]), NotTpu),
    optional("gpu_ids", Text, Always),
    optional("num_machines", Number, Local),
    key("use_cpu", Flag, Simple),
    optional("debug", Truth, Always),
    optional("fp16", Truth, Always),
    free("enable_cpu_affinity"),
    DYNAMO_BACKEND,
];

/// The other top-level keys of a launch on these machines, the sections aside.
pub static CLUSTER: &[Key] = &[
    optional("distributed_type", Exact(DISTRIBUTED_TYPES), Always),
    free("num_processes"),
    optional("machine_rank", Integer, Rendezvous),
    free("main_process_ip"),
    free("main_process_port"),
    free("rdzv_backend"),
    free("same_network"),
    free("main_training_function"),
    free("downcast_bf16"),
    free("tpu_name"),
    free("tpu_zone"),
    free("tpu_use_cluster"),
    free("tpu_use_sudo"),
    free("command_file"),
    free("commands"),
    free("tpu_vm"),
    free("tpu_env"),
];

/// The other top-level keys of a launch on SageMaker.
pub static SAGEMAKER: &[Key] = &[
    optional("distributed_type", Exact(&["NO", "DATA_PARALLEL", "MODEL_PARALLEL"]), Always),
    free("ec2_instance_type"),
    free("iam_role_name"),
    free("image_uri"),
    free("profile"),
    free("region"),
    free("base_job_name"),
    free("pytorch_version"),
    free("transformers_version"),
    free("py_version"),
    free("sagemaker_inputs_file"),
    free("sagemaker_metrics_file"),
    free("additional_args"),
    free("dynamo_config"),
];

/// Flags of the command that have no key of their own, but that a nested section can set.
#[rustfmt::skip]
pub const COMMAND_FLAGS: &[&str] = &[
    "num_cpu_threads_per_process", "rdzv_conf", "rdzv_id", "max_restarts", "monitor_interval", "tee", "log_dir", "role",
    "module", "no_python", "quiet",
];

pub static SECTIONS: &[Section] = &[
    Section {
        name: "fp8_config",
        prefix: "fp8_",
        when: Fp8,
        condition: "mixed_precision is fp8",
        keys: &[
            optional("fp8_backend", Exact(&["TE", "AO", "NO"]), Fp8),
            optional("fp8_format", AnyCase(&["HYBRID", "E4M3", "E5M2"]), TransformerEngine),
            optional("fp8_margin", Integer, TransformerEngine),
            optional("fp8_interval", Integer, TransformerEngine),
            optional("fp8_amax_history_len", Integer, TransformerEngine),
            optional("fp8_amax_compute_algo", AnyCase(&["max", "most_recent"]), TransformerEngine),
            optional("fp8_override_linear_precision", ThreeFlags, TransformerEngine),
            optional("fp8_use_autocast_during_eval", Flag, TransformerEngine),
            optional("fp8_use_mxfp8_block_scaling", Flag, TransformerEngine),
            optional("fp8_enable_fsdp_float8_all_gather", Flag, TorchAo),
            optional("fp8_pad_inner_dim", Flag, TorchAo),
        ],
    },
    Section {
        name: "deepspeed_config",
        prefix: "",
        when: DeepSpeed,
        condition: "distributed_type is DEEPSPEED",
        keys: &[
            optional("deepspeed_config_file", Text, DeepSpeed),
            optional("zero_stage", Integer, Plugin),
            optional("gradient_accumulation_steps", OrAuto(&Integer), Plugin),
            optional("gradient_clipping", OrAuto(&Float), Plugin),
            free("offload_optimizer_device"),
            free("offload_param_device"),
            free("offload_optimizer_nvme_path"),
            free("offload_param_nvme_path"),
            optional("zero3_init_flag", Flag, DeepSpeed),
            optional("zero3_save_16bit_model", TrueAlone, Plugin),
            optional("deepspeed_moe_layer_cls_names", Classes, DeepSpeed),
            optional(
                "deepspeed_multinode_launcher",
                AnyCase(&["standard", "pdsh", "openmpi", "mvapich", "mpich", "impi", "slurm", "nossh"]),
                Hostfile,
            ),
            free("deepspeed_hostfile"),
            free("deepspeed_exclusion_filter"),
            free("deepspeed_inclusion_filter"),
        ],
    },
    Section {
        name: "fsdp_config",
        prefix: "fsdp_",
        when: Fsdp,
        condition: "distributed_type is FSDP",
        keys: &[
            key("fsdp_version", Integer, Fsdp),
            key("fsdp_sharding_strategy", Numbered(STRATEGIES, 5), Fsdp1),
            key("fsdp_reshard_after_forward", Flag, Fsdp2),
            key("fsdp_offload_params", Flag, Fsdp),
            optional(
                "fsdp_auto_wrap_policy",
                AnyCase(&["TRANSFORMER_BASED_WRAP", "SIZE_BASED_WRAP", "NO_WRAP"]),
                Fsdp,
            ),
            key("fsdp_min_num_params", Integer, SizeWrap),
            optional("fsdp_transformer_layer_cls_to_wrap", Classes, ClassWrap),
            optional(
                "fsdp_backward_prefetch",
                Numbered(&["BACKWARD_PRE", "BACKWARD_POST", "NO_PREFETCH"], 2),
                Fsdp,
            ),
            optional(
                "fsdp_state_dict_type",
                Numbered(&["FULL_STATE_DICT", "LOCAL_STATE_DICT", "SHARDED_STATE_DICT"], 3),
                Fsdp,
            ),
            key("fsdp_forward_prefetch", Flag, Fsdp1),
            key("fsdp_use_orig_params", Flag, Fsdp1),
            key("fsdp_sync_module_states", Flag, Fsdp1),
            key("fsdp_cpu_ram_efficient_loading", Flag, Fsdp),
            key("fsdp_activation_checkpointing", Flag, Fsdp),
            key("fsdp_activation_checkpointing_offload", Flag, Fsdp),
            free("fsdp_ignored_modules"),
        ],
    },
    Section {
        name: "parallelism_config",
        prefix: "",
        when: Parallel,
        condition: "distributed_type starts several processes, as FSDP does",
        keys: &[
            key("parallelism_config_dp_replicate_size", Size, Parallel),
            key("parallelism_config_dp_shard_size", Size, Parallel),
            key("parallelism_config_tp_size", Size, Parallel),
            key("parallelism_config_cp_size", BareSize, Parallel),
            key("parallelism_config_sp_size", BareSize, Parallel),
            key("parallelism_config_cp_backend", Exact(&["torch"]), Parallel),
            key("parallelism_config_sp_backend", Exact(&["deepspeed"]), Parallel),
            key("parallelism_config_cp_comm_strategy", Exact(&["allgather", "alltoall"]), ContextParallel),
            free("parallelism_config_sp_seq_length"),
            key("parallelism_config_sp_seq_length_is_variable", TrueAlone, SequenceParallel),
            key("parallelism_config_sp_attn_implementation", Attention, SequenceParallel),
        ],
    },
    Section {
        name: "megatron_lm_config",
        prefix: "",
        when: Megatron,
        condition: "distributed_type is MEGATRON_LM",
        keys: &[
            key("megatron_lm_tp_degree", Integer, Megatron),
            key("megatron_lm_pp_degree", Integer, Megatron),
            key("megatron_lm_gradient_clipping", Float, Megatron),
            optional("megatron_lm_num_micro_batches", Integer, Megatron),
            optional("megatron_lm_sequence_parallelism", Flag, Megatron),
            optional("megatron_lm_recompute_activations", Flag, Megatron),
            optional("megatron_lm_use_distributed_optimizer", Flag, Megatron),
            free("megatron_lm_use_custom_fsdp"),
            free("megatron_lm_no_load_optim"),
            free("megatron_lm_no_save_optim"),
            free("megatron_lm_eod_mask_loss"),
            free("megatron_lm_overlap_cpu_optimizer_d2h_h2d"),
            free("megatron_lm_optimizer_cpu_offload"),
            free("megatron_lm_use_precision_aware_optimizer"),
            free("megatron_lm_decoder_last_pipeline_num_layers"),
            free("megatron_lm_recompute_granularity"),
            free("megatron_lm_recompute_method"),
            free("megatron_lm_recompute_num_layers"),
            free("megatron_lm_attention_backend"),
            free("megatron_lm_expert_model_parallel_size"),
            free("megatron_lm_context_parallel_size"),
            free("megatron_lm_attention_dropout"),
            free("megatron_lm_hidden_dropout"),
            free("megatron_lm_attention_softmax_in_fp32"),
            free("megatron_lm_expert_tensor_parallel_size"),
            free("megatron_lm_calculate_per_token_loss"),
            free("megatron_lm_use_rotary_position_embeddings"),
        ],
    },
    Section {
        name: "mpirun_config",
        prefix: "",
        when: Simple,
        condition: "distributed_type is MULTI_CPU",
        keys: &[free("mpirun_hostfile")],
    },
    Section {
        name: "dynamo_config",
        prefix: "dynamo_",
        when: Dynamo,
        condition: "distributed_type is other than DEEPSPEED and XLA",
        keys: &[
            DYNAMO_BACKEND,
            key("dynamo_mode", Exact(DYNAMO_MODES), Inductor),
            key("dynamo_use_fullgraph", Flag, Dynamo),
            optional("dynamo_use_dynamic", Flag, Dynamo),
            key("dynamo_use_regional_compilation", Flag, Dynamo),
        ],
    },
];

/// Names that older releases, the plugins' own arguments or DeepSpeed use for an argument.
pub const OTHER_NAMES: &[(&str, &str)] = &[
    ("fsdp_backward_prefetch_policy", "fsdp_backward_prefetch"),
    ("fsdp_cpu_offload", "fsdp_offload_params"),
    ("fsdp_transformer_cls_names_to_wrap", "fsdp_transformer_layer_cls_to_wrap"),
    ("stage", "zero_stage"),
    ("hf_ds_config", "deepspeed_config_file"),
    ("config_file", "deepspeed_config_file"),
    ("offload_optimizer", "offload_optimizer_device"),
    ("offload_param", "offload_param_device"),
    ("stage3_gather_16bit_weights_on_model_save", "zero3_save_16bit_model"),
    ("transformer_moe_cls_names", "deepspeed_moe_layer_cls_names"),
    ("master_addr", "main_process_ip"),
    ("master_port", "main_process_port"),
    ("node_rank", "machine_rank"),
    ("nnodes", "num_machines"),
    ("num_nodes", "num_machines"),
    ("fp8_amax_history_length", "fp8_amax_history_len"),
    ("fp8_amax_compute_algorithm", "fp8_amax_compute_algo"),
];

/// The arguments that nothing reads although `accelerate config` writes them.
pub const WRITTEN_IN_VAIN: &[&str] = &["fp8_amax_history_length", "fp8_amax_compute_algorithm"];

/// Other spellings of a choice, in lower case, by argument.
pub const OTHER_CHOICES: &[(&str, &str, &str)] = &[
    ("mixed_precision", "fp32", "no"),
    ("mixed_precision", "float32", "no"),
    ("mixed_precision", "none", "no"),
    ("mixed_precision", "float16", "fp16"),
    ("mixed_precision", "bfloat16", "bf16"),
    ("distributed_type", "tpu", "XLA"),
    ("distributed_type", "ddp", "MULTI_GPU"),
];

/// The top-level keys, the sections aside.
pub fn top_level(sagemaker: bool) -> impl Iterator<Item = &'static Key> + Clone {
    COMMON.iter().chain(if sagemaker { SAGEMAKER } else { CLUSTER })
}

/// The key of a nested section that sets an argument, with that section.
pub fn nested(argument: &str) -> Option<(&'static Section, &'static Key)> {
    SECTIONS.iter().find_map(|section| Some((section, section.keys.iter().find(|key| key.name == argument)?)))
}
