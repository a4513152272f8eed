"""Hypothesis strategies over the arguments of each drop-in function. Every case is a Python literal."""

from hypothesis import strategies as st

flags = st.booleans()
counts = st.integers(1, 64) | st.integers(1, 2**40)
rates = st.floats(0, 1) | st.sampled_from([1e-4, 0, 3e-5])
stages = st.integers(0, 3) | st.sampled_from([4, -1, True, "2", 2.0])
clusters = st.tuples(st.sampled_from([1, 2, 3, 8, 12, 16]), st.sampled_from([0, 1, 2, 8]))
loose_flags = flags | st.sampled_from([0, 1, None, "none", "nvme", "false"])


def some(**optional):
    return st.fixed_dictionaries({}, optional=optional)


def mostly(usual, *odd):
    return st.integers(0, 9).flatmap(lambda roll: st.sampled_from(odd) if roll == 9 else usual)


any_text = st.text(
    st.characters(exclude_categories=()) | st.sampled_from('\ud800\udfff"\\\x7f\b\f/'), max_size=8
)
any_scalar = st.none() | flags | st.integers() | st.integers(-(2**200), 2**200) | st.floats() | any_text
any_json = st.recursive(
    any_scalar,
    lambda inner: (
        st.lists(inner, max_size=4) | st.tuples(inner, inner) | st.dictionaries(any_scalar, inner, max_size=4)
    ),
    max_leaves=12,
)
not_json = st.sampled_from([{"a": b"x"}, {(1, 2): 1}, [{1}], {"a": [1j]}])

few_keys = st.sampled_from(["a", "b", "c", 1])
leaves = st.none() | flags | st.integers(-3, 3) | rates | st.sampled_from(["x", "é", "1e-4", "no"])
trees = st.recursive(
    leaves,
    lambda inner: st.dictionaries(few_keys, inner, max_size=3) | st.lists(inner, max_size=2),
    max_leaves=8,
)
maps = st.dictionaries(few_keys, trees, max_size=4)

get_config_md5 = any_json | st.dictionaries(any_scalar, any_json, min_size=1, max_size=5) | not_json
save_temp_config = st.tuples(
    maps,
    st.sampled_from(["deepspeed", "accelerate", "my run"]),
    some(
        tmp_dir=st.sampled_from(["out", "./a/b/", ".", None]), format=st.sampled_from(["json", "yaml", "yml"])
    ),
)
get_train_ds_config = st.tuples(
    clusters,
    some(
        stage=stages,
        offload=loose_flags,
        enable_hybrid_engine=flags,
        inference_tp_size=counts,
        release_inference_cache=flags,
        pin_parameters=flags,
        pin_memory=flags,
        tp_gather_partition_size=counts,
        max_out_tokens=counts,
        enable_mixed_precision_lora=flags,
    ),
)
get_eval_ds_config = st.fixed_dictionaries(
    {"offload": loose_flags}, optional={"pin_memory": flags, "stage": stages}
)
get_accelerate_config = st.fixed_dictionaries(
    {"deepspeed": flags},
    optional={
        "task": st.sampled_from(["train", "eval", "evaluate"]),
        "distributed": flags,
        "stage": stages,
        "offload": loose_flags,
        "pin_memory": flags,
        "mixed_precision": st.sampled_from(["no", "fp16", "bf16", "junk"]),
        "num_machines": st.integers(0, 4),
        "num_processes": st.integers(0, 16),
        "tmp_dir": st.sampled_from(["out", "a/b/", None]),
    },
)

get_ds_config = st.fixed_dictionaries(
    {
        "data": st.fixed_dictionaries({"batch_size": mostly(counts, 2.5, "4")}),
        "accum": mostly(counts, 2.0, 0, None),
        "log_every": mostly(counts, 0),
        "optim": st.fixed_dictionaries(
            {
                "name": st.sampled_from(["Adam", "AdamW", "SGD", "bogus"]),
                "lr": mostly(rates, "1e-4"),
                "wd": rates,
            }
        ),
        "lrschedule": mostly(st.fixed_dictionaries({"warmup_steps": st.integers(0, 1000)}), {}),
        "max_grad_norm": mostly(rates, None),
        "mixed_precision": st.sampled_from(["bf16", "fp16", "no", "BF16", "bfloat16", None]),
        "ds": st.fixed_dictionaries({"zero_stage": mostly(st.integers(0, 3), 4, True, "2", 2.0)}),
    }
)

devices = st.sampled_from([None, "cpu", "nvme", "none"])
beam_files = st.sampled_from(
    [
        ("a.json", '{"bf16": {"enabled": true}, "zero_optimization": {"stage": 3, "sub_group_size": 1e9}}'),
        (
            "a.json",
            '{"optimizer": {"type": "SGD"}, "fp16": null, "train_batch_size": 8, "train_batch_size": 9}',
        ),
        ("a.json", '{"gradient_accumulation_steps": {"a": 1}}'),
        ("a.json", "{// comment\n}"),
        ("a.json", "[]"),
        ("a.yaml", "optimizer:\n  params:\n    lr: 1e-4\n    torch_adam: yes\nbfloat16: {enabled: true}\n"),
        ("a.yml", "a: &twin {b: [1]}\nc: *twin\n"),
        ("a.yaml", ""),
        ("a.txt", "{}"),
        ("missing.json", None),
    ]
)
beam_parameters = st.fixed_dictionaries(
    {"batch_size": mostly(counts, None)},
    optional={
        "training_framework": st.sampled_from(["deepspeed", "accelerate", "torch", "deepsped"]),
        "batch_size_train": st.none() | counts,
        "accumulate": st.none() | counts,
        "zero_stage": st.none() | stages,
        "offload_param_device": devices,
        "offload_optimizer_device": devices,
        "offload_param_nvme_path": st.just("swap"),
        "deepspeed_optimizer": mostly(st.sampled_from(["Adam", "AdamW", "Lamb", "OneBitAdam"]), None),
        "number_checkpoints": st.none() | counts,
        "model_dtype": mostly(st.sampled_from(["float32", "float16", "bfloat16"]), "bf16", None),
        "grad_accum_dtype": st.sampled_from([None, "float32"]),
        **dict.fromkeys(
            ["lr-dense", "lr_dense", "weight_decay", "momentum", "beta2", "eps"], st.none() | rates
        ),
        **dict.fromkeys(["epoch_length_train", "epoch_length_eval"], st.none() | st.integers(0, 100)),
        **dict.fromkeys(["offload_param_pin_memory", "offload_optimizer_pin_memory", "autotuning"], flags),
        **dict.fromkeys(
            ["partition_activations", "cpu_checkpointing", "contiguous_memory_optimization"], flags
        ),
        **dict.fromkeys(["synchronize_checkpoint_boundary", "profile"], flags),
        "stage3_gather_16bit_weights_on_model_save": flags,
    },
)
deepspeed_config_generator = st.tuples(flags, beam_parameters, st.none() | st.none() | beam_files)
DeepspeedConfig = st.tuples(
    some(zero_stage=st.none() | stages, lr_dense=rates, **{"beta-2": rates}),
    st.sampled_from(
        ["zero_stage", "zero-stage", " lr-dense ", "beta_2", "offload_param_device", "get", "absent"]
    ),
)
deepspeed_dtype_mapper = st.sampled_from(["float32", "float16", "bfloat16", "bf16", "half", None, []])
recursive_dict_update = st.tuples(maps, maps)
recursive_to_dict = trees

config_kinds = st.sampled_from(["omegaconf", "omegaconf", "struct", "dict"])
foundry_values = trees | st.sampled_from(["${n}", "???", {"inner": "${n}"}, "${absent}"])
pop_config = st.tuples(
    config_kinds,
    some(a=foundry_values, n=st.integers(0, 9)),
    st.sampled_from(["a", "a", "n", "absent"]),
    some(must_exist=flags, default_value=leaves, convert=flags),
)
world_sizes = st.sampled_from([1, 2, 3, 8])
global_batches = mostly(counts.map(lambda count: count * 24) | counts, 24.0, 2.5, None, "8")
micro_batches = mostly(counts | st.just("auto"), 2.0, None, "4")
calculate_batch_size_info = st.tuples(world_sizes, global_batches, micro_batches)
update_batch_size_info = st.tuples(
    config_kinds,
    world_sizes,
    st.fixed_dictionaries(
        {"global_train_batch_size": global_batches, "device_train_microbatch_size": micro_batches},
        optional={"device_eval_batch_size": st.none() | counts, "n_gpus": counts},
    ),
)
dtype_names = st.sampled_from(
    ["bf16", "fp16", "float16", "bfloat16", "amp_fp16", "amp_bf16", "fp32", "BF16", None]
)
process_init_device = st.tuples(
    config_kinds,
    some(
        init_device=mostly(st.sampled_from(["meta", "cpu", "mixed"]), "cuda", None),
        master_weights_dtype=dtype_names,
    ),
    st.none()
    | some(
        sync_module_states=flags,
        use_orig_params=flags,
        load_monolith_rank0_only=flags,
        mixed_precision=st.sampled_from(["PURE", None])
        | some(
            param_dtype=dtype_names, reduce_dtype=dtype_names, buffer_dtype=dtype_names, cast_inputs=flags
        ),
    ),
)
log_config = st.tuples(
    config_kinds,
    some(
        a=foundry_values,
        n=st.integers(0, 9),
        eos_token=st.just("</s>"),
        loggers=st.sampled_from([{}, [], None]),
    ),
)

get_deepspeed_config = st.fixed_dictionaries(
    {
        "deepspeed": loose_flags,
        "do_train": flags,
        "local_train_batch_size": counts,
        "log_dir": st.sampled_from(["logs", "", None]),
    },
    optional={
        "gradient_accumulate_steps": counts,
        "gradient_accumulation_steps": counts,
        "max_grad_norm": mostly(st.floats(-1, 5), None, 0),
    },
)
# A tensor is spelt as its dtype, and a container as its kind with its members.
fp32_to_fp16 = st.recursive(
    st.sampled_from(["float32", "float32", "float64", "bfloat16", "int64", 1.5, None]),
    lambda inner: st.tuples(
        st.sampled_from(["list", "tuple", "dict", "OrderedDict", "UserDict", "deque", "namedtuple"]),
        st.lists(inner, max_size=3),
    ),
    max_leaves=6,
)
