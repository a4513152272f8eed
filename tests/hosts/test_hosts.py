"""`resolve` and `check` against the real Trainer and Accelerator, on two ranks in one launch."""

import json
import random
from pathlib import Path

import pytest

import trainconf as tc
from support.ranks import launch
from trainconf.cli import main

pytest.importorskip("transformers")

T, A = "transformers", "accelerate"
AUTO = "auto"
BATCH_KEYS = ["train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps"]
BY_HIDDEN_SIZE = ["reduce_bucket_size", "stage3_prefetch_bucket_size", "stage3_param_persistence_threshold"]
BASE = tc.Config(
    {**dict.fromkeys([*BATCH_KEYS, "gradient_clipping"], AUTO), "zero_optimization": {"stage": 1}}
)
ARGUMENTS = {
    T: {"per_device_train_batch_size": 2, "max_steps": 3, "learning_rate": 0.01},
    A: {"batch_size": 2, "lr": 0.01, "total_num_steps": 8, "mixed_precision": "no"},
}
ADAM = "optimizer={type: AdamW, params: {torch_adam: true, lr: auto}}"
STEPS = "warmup_num_steps: auto, total_num_steps: auto"
DECAY = "scheduler={type: WarmupDecayLR, params: {warmup_max_lr: auto, " + STEPS + "}}"


def text(*overrides):
    return json.dumps(BASE.override(*overrides).to_dict(), indent=2).encode()


def template(stage):
    """The shape of the files that the Trainer's users pass around."""
    zero = {"stage": stage, "overlap_comm": True, "contiguous_gradients": True}
    zero["offload_optimizer"] = {"device": "none", "pin_memory": True}
    if stage == 2:
        zero |= {"allgather_partitions": True, "allgather_bucket_size": 2e8, "reduce_scatter": True}
        zero |= {"reduce_bucket_size": 2e4}
    else:
        zero |= {"offload_param": {"device": "none", "pin_memory": True}, "sub_group_size": 1e9}
        zero |= dict.fromkeys(BY_HIDDEN_SIZE, AUTO)
        zero |= {"stage3_max_live_parameters": 1e9, "stage3_max_reuse_distance": 1e9}
        zero |= {"stage3_gather_16bit_weights_on_model_save": True}
    scaling = {"loss_scale": 0, "loss_scale_window": 1000, "initial_scale_power": 16, "hysteresis": 2}
    rates = dict.fromkeys(["warmup_min_lr", "warmup_max_lr", "warmup_num_steps"], AUTO)
    sections = {
        "fp16": {"enabled": AUTO, **scaling, "min_loss_scale": 1},
        "bf16": {"enabled": AUTO},
        "optimizer": {"type": "AdamW", "params": dict.fromkeys(["lr", "betas", "eps", "weight_decay"], AUTO)},
        "scheduler": {"type": "WarmupLR", "params": rates},
        "zero_optimization": zero,
        "steps_per_print": 2000,
        "wall_clock_breakdown": False,
    }
    return json.dumps(BASE.merge(sections).to_dict()).encode()


FIXED = None  # the twin is what `check --fix --unsafe-fixes` makes of the faulty file

# rule, hosts, faulty file, twin, and the Trainer's arguments for the faulty run
FAULTS = [
    ("trainer-mismatch", [T], text("train_micro_batch_size_per_gpu=4", "~train_batch_size"), FIXED, {}),
    ("trainer-mismatch", [T], text("gradient_accumulation_steps=2", "~train_batch_size"), FIXED, {}),
    ("trainer-mismatch", [T], text("train_batch_size=8", "~train_micro_batch_size_per_gpu"), FIXED, {}),
    ("trainer-mismatch", [T], text("gradient_clipping=0.5"), text("gradient_clipping=1"), {}),
    ("trainer-mismatch", [T], text("bf16.enabled=true"), FIXED, {}),
    ("trainer-mismatch", [T], text("bf16.enabled=false"), FIXED, {"bf16": True}),
    ("trainer-mismatch", [T], text("fp16.enabled='false'"), FIXED, {}),
    ("trainer-mismatch", [T], text(ADAM, "optimizer.params.lr=0.1"), FIXED, {}),
    ("trainer-mismatch", [T], text(ADAM, "optimizer.params.betas=[0.9,0.95]"), FIXED, {}),
    ("trainer-mismatch", [T], text(ADAM, "optimizer.params.eps=1e-6"), FIXED, {}),
    ("trainer-mismatch", [T], text(ADAM, "optimizer.params.weight_decay=0.1"), FIXED, {}),
    ("trainer-mismatch", [T], text(DECAY, "scheduler.params.warmup_max_lr=0.1"), FIXED, {}),
    ("trainer-mismatch", [T], text(DECAY, "scheduler.params.warmup_max_lr=[0.01]"), FIXED, {}),
    ("trainer-mismatch", [T], text(DECAY, "scheduler.params.warmup_num_steps=2"), FIXED, {}),
    ("trainer-mismatch", [T], text(DECAY, "scheduler.params.total_num_steps=9"), FIXED, {}),
    ("trainer-mismatch", [T], text("zero_optimization.stage=3"), text(), {"auto_find_batch_size": True}),
    ("host-reading", [T, A], text("~zero_optimization"), FIXED, {}),
    ("host-reading", [T, A], text("zero_optimization.offload_optimizer=null"), FIXED, {}),
    ("host-reading", [T, A], text("tensor_parallel.autotp_size='0'"), FIXED, {}),
    ("host-reading", [T, A], text("bf16=null"), FIXED, {}),
    ("host-reading", [T], text("tensor_parallel.autotp_size=0"), FIXED, {}),
    ("unfilled-auto", [T, A], text("zero_optimization.overlap_comm=auto"), FIXED, {}),
    ("unfilled-auto", [T, A], text("zero_optimization.prefetch_bucket_size=auto"), FIXED, {}),
    ("unfilled-auto", [T, A], text("pipeline.stages=auto"), FIXED, {}),
    ("unfilled-auto", [T, A], text("bfloat16.enabled=auto"), FIXED, {}),
    (
        "unfilled-auto",
        [T, A],
        text("_notes.batch=auto"),
        text("_notes.batch=[auto]", "steps_per_print=auto"),
        {},
    ),
    ("unfilled-auto", [A], text(ADAM, "optimizer.params.betas=auto"), FIXED, {}),
    ("unfilled-auto", [A], text(ADAM, "optimizer.params.eps=auto"), FIXED, {}),
    ("batch-missing", [T, A], text("~train_batch_size", "~train_micro_batch_size_per_gpu"), FIXED, {}),
    ("batch-missing", [A], text("~train_micro_batch_size_per_gpu"), FIXED, {}),
    ("syntax-error", [T, A], text().replace(b"1\n", b"1,\n"), FIXED, {}),
    ("syntax-error", [T, A], b"// Hjson\n" + text(), FIXED, {}),
    ("file-encoding", [T, A], b"\xef\xbb\xbf" + text(), FIXED, {}),
    ("file-encoding", [T, A], text().decode().encode("utf-16"), FIXED, {}),
]
PAIRS = {f"{fault[0]}-{n}-{host}": (host, *fault) for n, fault in enumerate(FAULTS) for host in fault[1]}

# Files that look wrong and train.
LOOK_ALIKES = {
    "global-batch-alone": (T, text("~train_micro_batch_size_per_gpu")),
    "null-is-not-compared": (T, text("train_batch_size=null")),
    "zero-for-false": (T, text("bf16.enabled=0")),
    "null-offload-with-a-section": (T, text(ADAM, "zero_optimization.offload_optimizer=null")),
    "automatic-stage": (T, text("zero_optimization.stage=auto")),
    "stage-as-text": (A, text("zero_optimization.stage='2'")),
    "accelerate-compares-nothing": (A, text("gradient_clipping=0.5", "gradient_accumulation_steps=2")),
    "dotted-name": (A, text().replace(b"{", b'{"a.b": "auto",', 1)),
}
TEMPLATES = {f"template-{stage}": (T, template(stage)) for stage in (2, 3)}
IGNORED = {"max_grad_norm": 0.25, "gradient_accumulation_steps": 2}


def generated(host, seed):
    """A config with `"auto"` in a random choice of the places that the host fills, and random arguments."""
    rng = random.Random(seed)
    pick = rng.choice

    def some(values):
        return {name: value for name, value in values.items() if rng.random() < 0.7}

    def autos(*names):
        return some(dict.fromkeys(names, AUTO))

    zero = {
        "stage": pick([0, 1, 2, 3, 3, AUTO]),
        **autos(*BY_HIDDEN_SIZE, "stage3_gather_16bit_weights_on_model_save"),
    }
    config = {BATCH_KEYS[1]: AUTO, BATCH_KEYS[2]: AUTO, **autos(BATCH_KEYS[0], "gradient_clipping")}
    config |= {"zero_optimization": zero | some({"offload_param": {"device": AUTO, **autos("nvme_path")}})}
    config |= some({"fp16": {"enabled": AUTO}, "bf16": {"enabled": AUTO}})
    tunable = ["lr", "weight_decay", *(["betas", "eps"] if host == T else [])]
    steps = {"total_num_steps": AUTO, **autos("warmup_min_lr", "warmup_max_lr", "warmup_num_steps")}
    config |= some({"optimizer": {"type": "AdamW", "params": autos(*tunable)}})
    config |= some({"scheduler": {"type": "WarmupDecayLR", "params": steps}})
    if "optimizer" in config:
        config["zero_optimization"]["offload_optimizer"] = {"device": AUTO, **autos("nvme_path")}
    accumulation, rate, decay = rng.randint(1, 5), rng.uniform(1e-6, 1e-2), pick([0, 0.0, 0.1])
    if host == T:
        arguments = {
            "per_device_train_batch_size": rng.randint(1, 6),
            "gradient_accumulation_steps": accumulation,
            "max_grad_norm": pick([0, 0.3, 1.0]),
            "learning_rate": rate,
            "weight_decay": decay,
            "adam_beta1": pick([0.8, 0.9]),
            "adam_beta2": pick([0.95, 0.999]),
            "adam_epsilon": pick([1e-8, 1e-6]),
            "max_steps": rng.randint(1, 5000),
            "warmup_steps": pick([0, 1, 2.5, 100, 0.03, 0.07, rng.random()]),
            "fp16": False,
            "bf16": False,
            **pick([{}, {"bf16": True}, {"fp16": True}, {"bf16_full_eval": True}, {"fp16_full_eval": True}]),
            **some({"save_on_each_node": rng.random() < 0.3}),
        }
    else:
        arguments = {"batch_size": 2 * rng.randint(1, 3), "lr": rate, "total_num_steps": rng.randint(1, 5000)}
        arguments["mixed_precision"] = pick(["no", "fp16", "bf16"])
        arguments |= some({"gradient_accumulation_steps": accumulation, "weight_decay": decay})
        arguments |= some({"split_batches": pick([False, True]), "warmup_num_steps": pick([0, 7])})
        arguments |= some({"gradient_clipping": pick([0, 0.5]), "zero_stage": rng.randint(0, 3)})
        arguments |= some({"offload_param_device": pick(["cpu", "nvme"]), "offload_param_nvme_path": "swap"})
        arguments |= some({"offload_optimizer_device": "cpu", "zero3_save_16bit_model": pick([False, True])})
    return {
        "host": host,
        "arguments": arguments,
        "hidden_size": rng.randint(1, 20000),
        "capture": True,
    }, config


GENERATED = {f"generated-{host}-{seed}": generated(host, seed) for host in (T, A) for seed in range(40)}


def keywords(case):
    defaults = {"gradient_accumulation_steps": 1, "max_grad_norm": 1.0, "fp16": False, "bf16": False}
    defaults |= {"adam_beta1": 0.9, "adam_beta2": 0.999, "adam_epsilon": 1e-8, "weight_decay": 0.0}
    arguments = defaults | {"warmup_steps": 0} | case["arguments"] if case["host"] == T else None
    return {"world_size": 2, "host": case["host"], "training_arguments": arguments}


def check(case):
    return tc.check(case["file"], **keywords(case))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """By name, each case and its real outcome."""
    root, cases = tmp_path_factory.mktemp("hosts"), {}

    def add(name, host, content, extra=None):
        (root / f"{name}.json").write_bytes(content)
        cases[name] = {
            "host": host,
            "file": str(root / f"{name}.json"),
            "arguments": ARGUMENTS[host] | (extra or {}),
        }
        return cases[name]

    for name, (host, rule, _, faulty, twin, extra) in PAIRS.items():
        add(name, host, faulty, extra)
        case = add(f"{name}-twin", host, twin or faulty, extra)
        if twin is FIXED and rule not in ("syntax-error", "file-encoding"):
            fixed = tc.fix(case["file"], unsafe=True, **keywords(case))
            Path(case["file"]).write_text(json.dumps(fixed.to_dict()))
        elif twin is FIXED:
            main(["check", "--fix", "--unsafe-fixes", "--host", host, case["file"]])
    for name, (host, content) in (LOOK_ALIKES | TEMPLATES).items():
        add(name, host, content)
    add(
        "ignored", T, text("~gradient_clipping", "~gradient_accumulation_steps", "~train_batch_size"), IGNORED
    )
    add("alias", T, text("bfloat16.enabled=true"))
    for name, (case, config) in GENERATED.items():
        add(name, case["host"], json.dumps(config).encode()).update(case)
    (root / "cases.json").write_text(json.dumps(cases))
    launch(Path(__file__).with_name("host_ranks.py"), root / "cases.json", timeout=550)
    outcomes = json.loads((root / "outcomes.json").read_text())
    return {name: (case, outcomes[name]) for name, case in cases.items()}


def rules(report, severity):
    return {finding.rule for finding in report.findings if finding.severity == severity}


@pytest.mark.parametrize("name", PAIRS)
def test_an_error_fails_for_real_and_its_twin_trains(runs, name):
    case, real = runs[name]
    assert "error" in real
    assert rules(check(case), "error") == {PAIRS[name][1]}, real["error"]
    assert set(real.get("errors_from_object", [PAIRS[name][1]])) == {PAIRS[name][1]}
    case, real = runs[f"{name}-twin"]
    assert real.get("trained"), real
    assert check(case).ok and not real.get("errors_from_object"), check(case)


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_a_file_that_trains_has_no_error(runs, name):
    case, real = runs[name]
    assert real.get("trained"), real
    assert check(case).ok, check(case)


@pytest.mark.parametrize("name", TEMPLATES)
def test_the_usual_templates_train_and_give_no_warning(runs, name):
    case, real = runs[name]
    assert real.get("trained"), real
    offloaded = tc.load(case["file"]).override("zero_optimization.offload_optimizer.device=cpu")
    for report in (check(case), tc.check(case["file"]), tc.check(offloaded, world_size=8)):
        assert report.ok and not rules(report, "warning"), report


def test_arguments_without_a_key_are_ignored(runs):
    case, real = runs["ignored"]
    warned = {
        f.path
        for f in check(case).findings
        if (f.rule, f.severity) == ("trainer-argument-ignored", "warning")
    }
    assert warned == {"gradient_clipping", "gradient_accumulation_steps"}
    assert real["clipping"] != IGNORED["max_grad_norm"] and real["accumulation"] == 1


def test_the_host_hides_the_alias_of_bf16(runs):
    case, real = runs["alias"]
    assert "host-reading" in rules(check(case), "warning")
    assert real["bf16"] is False


@pytest.mark.parametrize("name", GENERATED)
def test_resolve_fills_as_the_host_does(runs, name):
    case, real = runs[name]
    assert "config" in real, real
    keyword = "training_arguments" if case["host"] == T else "accelerate_arguments"
    given = {"world_size": 2, "hidden_size": case["hidden_size"], keyword: case["arguments"]}
    resolved = tc.resolve(case["file"], host=case["host"], **given).to_dict()
    assert real.get("resolved_from_object", resolved) == resolved

    # What the host adds whatever the file says, and the batch number that DeepSpeed derives.
    passed = {
        k: v
        for k, v in real["config"].items()
        if k not in ("steps_per_print", "zero_allow_untested_optimizer")
    }
    passed = {k: v for k, v in passed.items() if k in resolved or v != {"enabled": False}}
    passed.setdefault(BATCH_KEYS[0], 2 * passed[BATCH_KEYS[1]] * passed[BATCH_KEYS[2]])
    assert json.dumps(resolved, sort_keys=True) == json.dumps(passed, sort_keys=True)
