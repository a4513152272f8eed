"""How an estimate follows the config and the options, and what it refuses."""

import copy
import json
import pickle

import pytest
from memory.common import GIB, LLAMA_7B, MODELS, TINY, config

import trainconf as tc

P = 6_738_415_616
CPU = {"device": "cpu"}


def estimate(settings=None, model=LLAMA_7B, **options):
    return tc.estimate(model, settings or config(2), **{"world_size": 8, "seq_len": 1024} | options)


def test_the_parts_add_up_as_documented():
    for stage in range(4):
        for seq_len in (8, 4096):
            e = estimate(config(stage), seq_len=seq_len)
            assert e.model_states == e.weights + e.gradients + e.optimizer_states
            passes = e.buckets + e.gathered_parameters + e.activation_peak
            assert e.peak == e.model_states + max(passes, e.optimizer_step) + e.reserve
            assert e.reserve == pytest.approx(1.5 * GIB + 0.05 * (e.peak - e.reserve), abs=1)


def test_it_says_what_is_measured_and_what_is_allowed_for():
    text = str(estimate())
    for words in ("6,738,415,616 parameters", "measured on a CPU", "allowance", "Nothing was run on a GPU"):
        assert words in text


def test_a_reserve_of_ones_own():
    e = estimate(reserve="3GiB")
    assert e.reserve == 3 * GIB
    assert any("3.0 GiB, as given" in note for note in e.notes)


def test_the_micro_batch_is_derived_as_deepspeed_does():
    derived = {"train_batch_size": 128, "gradient_accumulation_steps": 4, "bf16": {"enabled": True}}
    assert estimate(derived) == estimate(config(micro_batch=4, accumulation=4))


def test_a_batch_that_does_not_divide_is_refused():
    with pytest.raises(tc.ConfigError, match="train_batch_size"):
        estimate({"train_batch_size": 100})


def test_aliases_and_coercion_are_followed():
    old = {
        "train_micro_batch_size_per_gpu": 1,
        "bfloat16": {"enabled": True},
        "zero_optimization": {"stage": "3", "cpu_offload": True, "max_live_parameters": 2e8},
    }
    assert estimate(old) == estimate(config(3, offload_optimizer=CPU, stage3_max_live_parameters=200_000_000))


def test_auto_is_filled_as_the_trainer_would():
    sizes = ("reduce_bucket_size", "stage3_prefetch_bucket_size", "stage3_param_persistence_threshold")
    auto = {
        **dict.fromkeys(
            ["train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps"], "auto"
        ),
        "bf16": {"enabled": "auto"},
        "zero_optimization": {"stage": 3, **dict.fromkeys(sizes, "auto")},
    }
    filled = dict(zip(sizes, (4096**2, int(0.9 * 4096 * 4096), 40960), strict=True))
    assert estimate(auto, micro_batch=4).peak == estimate(config(3, micro_batch=4, **filled)).peak
    assumed = estimate(auto)
    assert assumed.peak == estimate(config(3, **filled)).peak
    assert any("micro batch" in note for note in assumed.notes)
    assert any("16-bit" in note for note in assumed.notes)


def test_a_micro_batch_that_contradicts_the_config_is_refused():
    with pytest.raises(tc.ConfigError, match="micro_batch: 4 differs from the config's, which is 1"):
        estimate(micro_batch=4)


def test_the_bucket_size_counts():
    small, large = (estimate(config(2, reduce_bucket_size=size)) for size in (2e8, 5e8))
    # The bucket and its flat copy, in 16 bits.
    assert large.buckets - small.buckets == 2 * 2 * 3e8


def test_host_memory_is_for_one_node():
    offload = config(2, offload_optimizer=CPU | {"pin_memory": False})
    one, two = (estimate(offload, world_size=size) for size in (8, 16))
    assert one.optimizer_states == one.gradients == 0
    assert one.host_memory == pytest.approx(18 * P, rel=0.02)
    assert two.host_memory == pytest.approx(9 * P, rel=0.04)
    assert estimate(offload, world_size=16, gpus_per_node=4).host_memory == two.host_memory // 2
    assert estimate().host_memory == 0


def test_an_offload_section_that_is_off_or_has_no_effect():
    assert estimate(config(2, offload_optimizer={"device": "none"})) == estimate(config(2))
    assert estimate(config(2, offload_param=CPU)) == estimate(config(2))
    assert estimate(config(0, offload_optimizer=CPU)) == estimate(config(0))


def test_pinned_buffers_are_rounded_up_to_powers_of_two():
    def on_six_ranks(pins):
        return estimate(config(2, offload_optimizer=CPU | {"pin_memory": pins}), world_size=6).host_memory

    assert on_six_ranks(False) == pytest.approx(114 * GIB, rel=0.01)
    # Master weights and their gradients, 4.2 GiB each; 16-bit weights; a staging buffer; the moments.
    assert on_six_ranks(True) == pytest.approx(6 * (8 + 8 + 4 + 0.25) * GIB + 8 * P, rel=1e-6)


def test_partial_offload_goes_by_whole_sub_groups():
    def offloading(ratio, **zero):
        return estimate(config(3, offload_optimizer=CPU | {"ratio": ratio, "pin_memory": False}, **zero))

    # A rank's share is one sub-group, which is offloaded at any ratio above 0.
    assert (offloading(0.3).optimizer_states, offloading(0.3).host_memory) == (0, 18 * P)
    assert any("ratio" in note for note in offloading(0.3).notes)
    # Of nine sub-groups, four stay.
    half = offloading(0.5, sub_group_size=1e8)
    assert half.optimizer_states == (18 * P - half.host_memory) / 8 == 16 * 4e8


NVME = {"device": "nvme", "nvme_path": "/n"}


def test_an_optimizer_on_a_drive_needs_little_of_the_host():
    whole = estimate(config(3, offload_optimizer=CPU))
    nvme = estimate(config(3, offload_optimizer=NVME, sub_group_size=1e8))
    assert nvme.peak == whole.peak
    assert nvme.host_memory < whole.host_memory / 3


def test_a_shard_must_fit_a_buffer_on_its_way_to_a_drive():
    model, settings = MODELS / "llama-3-8b", config(3, offload_param=NVME)
    with pytest.raises(tc.ConfigError, match=r"buffer_size: .* 100000000 is less than the 131334144"):
        tc.estimate(model, settings, world_size=4, seq_len=8)
    report = tc.check(settings, world_size=4, budget=tc.Budget(model, gpu_memory="H100", seq_len=8))
    assert "budget-not-checked" in [finding.rule for finding in report.findings]
    assert any("buffer_size" in line for line in report.unchecked)
    assert tc.estimate(model, settings, world_size=8, seq_len=8).host_memory > 0


def test_with_direct_storage_the_buffers_lie_on_the_gpu():
    plain, direct = (
        estimate(config(3, offload_param=NVME, top={"aio": {"use_gds": on}})) for on in (False, True)
    )
    assert direct.weights - plain.weights == (plain.host_memory - direct.host_memory) / 8 == 5 * 2 * 1e8


def test_hpz_keeps_a_second_copy_on_each_node():
    plain, hpz = (estimate(config(3, zero_hpz_partition_size=size), world_size=16) for size in (1, 8))
    assert hpz.weights - plain.weights == 2 * P / 8


@pytest.mark.parametrize(
    ("optimizer", "bytes_each"),
    [({"type": "AdamW"}, 12), ({"type": "Lion"}, 8), ({"type": "Adagrad"}, 8), ({"type": "SGD"}, 4)],
)
def test_the_optimizer_counts(optimizer, bytes_each):
    assert estimate(config(2, top={"optimizer": optimizer})).optimizer_states == bytes_each * P / 8


def test_an_unknown_optimizer_is_counted_as_adam_and_says_so():
    e = estimate(config(2, top={"optimizer": {"type": "Adafactor"}}))
    assert e.optimizer_states == 12 * P / 8
    assert any("counted as Adam" in note for note in e.notes)


def test_bf16_without_zero_was_sharded_in_older_releases():
    old, new = (estimate(config(0), deepspeed=release) for release in ("0.16.9", "0.20.3"))
    assert (old.model_states, new.model_states) == (8 * P + 12 * P / 8, 16 * P)


def test_the_checkpointing_section_switches_nothing_on():
    e = estimate(config(2, top={"activation_checkpointing": {"partition_activations": True}}))
    assert e.peak == estimate().peak
    assert any("activation_checkpointing" in note for note in e.notes)


@pytest.mark.parametrize(
    ("top", "key"),
    [
        ({"tensor_parallel": {"autotp_size": 2}}, "tensor_parallel.autotp_size"),
        ({"sequence_parallel_size": 2}, "sequence_parallel_size"),
    ],
)
def test_model_parallelism_is_refused(top, key):
    with pytest.raises(tc.ConfigError, match=f"{key}: .*not covered"):
        estimate(config(1, top=top))


def test_a_faulty_config_is_refused():
    with pytest.raises(tc.ConfigError, match=r"zero_optimization\.stage"):
        estimate(config(7))


def test_nvme_at_stage_1_with_fp32_sums_offloads_nothing():
    sums = {"data_types": {"grad_accum_dtype": "fp32"}}
    nvme = estimate(config(1, top=sums, offload_optimizer={"device": "nvme", "nvme_path": "/n"}))
    assert nvme == estimate(config(1, top=sums))
    assert nvme.model_states == 8 * P + 12 * P / 8


def test_a_family_for_which_peft_has_no_default_targets():
    with pytest.raises(tc.ConfigError, match=r"lora_targets: must be given.*mlp\.c_fc"):
        estimate(model=TINY | {"model_type": "starcoder2"}, lora_rank=8)


def test_another_architecture_is_refused_by_name_unless_it_is_counted():
    encoder = TINY | {"model_type": "bert"}
    with pytest.raises(tc.ConfigError, match=r'model_type: "bert" is not covered.*parameter count'):
        estimate(model=encoder)
    e = estimate(model=encoder, parameters=8e9)
    assert (e.states_only, e.parameters, e.model_states) == (True, 8e9, 2 * 8e9 + 14 * 1e9)
    assert e.saved_activations == e.activation_peak == 0
    assert e.notes[0].startswith("Model states only")


@pytest.mark.parametrize("size", [key for key in TINY if key != "model_type"])
def test_a_missing_size_is_never_guessed(size):
    with pytest.raises(tc.ConfigError, match=f"{size}: missing") as caught:
        estimate(model={key: value for key, value in TINY.items() if key != size})
    assert caught.value.key == size


def test_gpt2_is_told_its_own_name_for_a_size():
    with pytest.raises(tc.ConfigError, match="n_layer: missing"):
        estimate(model={"model_type": "gpt2", "n_embd": 64, "n_head": 2, "vocab_size": 9})


@pytest.mark.parametrize(
    "change",
    [
        {"hidden_size": 0},
        {"hidden_size": "128"},
        {"vocab_size": 2**40},
        {"num_hidden_layers": 10**9},
        {"num_hidden_layers": True},
        {"intermediate_size": 1.5},
        {"num_attention_heads": 3},
        {"num_key_value_heads": 3},
        {"head_dim": 2**23},
        {"tie_word_embeddings": "yes"},
        {"hidden_act": "xielu"},
        {"attention_dropout": 2},
        {"model_type": None},
    ],
    ids=str,
)
def test_a_bad_model_field_is_named(change):
    with pytest.raises(tc.ConfigError) as caught:
        estimate(model=TINY | change)
    assert [caught.value.key] == list(change)


def test_a_fault_in_a_file_has_its_place(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(TINY | {"hidden_size": -1}, indent=1))
    with pytest.raises(tc.ConfigError, match=r"config\.json:4:17: hidden_size: must be a whole number"):
        estimate(model=tmp_path)
    (tmp_path / "ds.json").write_text('{\n"zero_optimization": {"stage": 7}}')
    with pytest.raises(tc.ConfigError, match=r"ds\.json:2:32: zero_optimization\.stage: must be"):
        estimate(tmp_path / "ds.json")
    with pytest.raises(tc.ConfigError, match=r"^world_size"):
        estimate(tmp_path / "ds.json", world_size=0)


@pytest.mark.parametrize(
    "options",
    [
        {"world_size": 0},
        {"gpus_per_node": 0},
        {"gpus_per_node": 3},
        {"seq_len": 0},
        {"seq_len": None},
        {"seq_len": 2**40},
        {"checkpointing": "no"},
        {"attention": "flex"},
        {"lora_rank": 0},
        {"lora_dropout": 0.1},
        {"lora_targets": ["q_proj"]},
        {"lora_targets": ["proj"], "lora_rank": 8},
        {"lora_targets": [], "lora_rank": 8},
        {"lora_rank": 8, "parameters": 10**9},
        {"parameters": 0},
        {"reserve": "2"},
        {"deepspeed": "0.1"},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(tc.ConfigError) as caught:
        estimate(**options)
    assert caught.value.key == next(iter(options))


def test_what_is_no_model():
    with pytest.raises(TypeError, match="model: must be a mapping"):
        estimate(model=7)
    for nothing in (None, ""):
        with pytest.raises(tc.ConfigError, match="model: "):
            estimate(model=nothing)


def test_a_sequence_past_gpt2s_positions_is_noted():
    model = TINY | {"model_type": "gpt2", "n_positions": 512}
    assert any("would not run" in note for note in estimate(model=model).notes)


def test_the_largest_input_neither_wraps_nor_hangs():
    huge = dict.fromkeys(TINY, 2**23) | {"model_type": "llama", "num_hidden_layers": 2048}
    e = estimate(config(micro_batch=2**50), huge, seq_len=2**26, attention="eager", lora_rank=2**23)
    assert e.parameters > 2**60
    assert e.peak == 2**64 - 1


def test_arguments_are_left_alone_and_results_pickle():
    model, settings = TINY | {"id2label": {0: "a"}}, config(3)
    before = copy.deepcopy((model, settings))
    e = estimate(settings, model, lora_rank=4, lora_targets={"q_proj", "up_proj"})
    assert (model, settings) == before
    assert pickle.loads(pickle.dumps(e)) == e
