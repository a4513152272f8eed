"""The runs that scheme 1 takes for others have ids of scheme 2, and are still known by their old ones."""

import hashlib
import pickle

import pytest

import trainconf as tc

BASE = tc.Config(
    {"train_micro_batch_size_per_gpu": 1, "optimizer": {"type": "AdamW", "params": {"lr": 0.01}}}
)
GATHER = "Z.stage3_gather_16bit_weights_on_model_save"
AUTOTP = "bf16.enabled=true tensor_parallel.autotp_size=2 Z.stage=1"
BARE_FP16 = "Z.stage=2 fp16.enabled=true"


def changed(overrides):
    return BASE.override(*overrides.replace("Z.", "zero_optimization.").split())


def target(release, host="deepspeed", world_size=2):
    return {"deepspeed": release, "host": host, "world_size": world_size}


# The run that keeps its id, the one that gets a new one, and what they run under.
PAIRS = [
    (f"{BARE_FP16} fp16.initial_scale_power=16", BARE_FP16, target("0.16.9")),
    (f"{BARE_FP16} fp16.hysteresis=2", BARE_FP16, target("0.17.0")),
    (
        "Z.stage=3 fp16={enabled:auto,min_loss_scale:1}",
        "Z.stage=3 fp16.enabled=auto",
        target("0.14.5", "accelerate"),
    ),
    (AUTOTP, f"{AUTOTP} {GATHER}=true", target("0.20.3", "transformers")),
    (AUTOTP, f"{AUTOTP} Z.stage3_gather_fp16_weights_on_model_save=true", target("0.16.9", "accelerate")),
    ("bf16.enabled=true", "bf16.enabled=true fp16={enabled:false,initial_scale_power:32}", target("0.18.3")),
    ("bf16.enabled=true", "bf16.enabled=true fp16.loss_scale=128", target("0.18.5")),
]
OLD_SCALER = target("0.16.9")
KEEPS, MOVES = changed(PAIRS[0][0]), changed(PAIRS[0][1])
OLD, NEW = tc.run_id(KEEPS, **OLD_SCALER), tc.run_id(MOVES, **OLD_SCALER)


@pytest.mark.parametrize(("keeps", "moves", "run"), PAIRS)
def test_one_of_the_pair_keeps_the_id_that_they_shared(keeps, moves, run):
    keeps, moves = changed(keeps), changed(moves)
    assert tc.run_id(keeps, **run) == tc.run_id(keeps, **run, scheme=1) == tc.run_id(moves, **run, scheme=1)
    assert tc.run_id(moves, **run) == tc.run_id(moves, **run, scheme=2)
    assert tc.run_id(moves, **run).startswith("2-")
    assert tc.diff(keeps, moves, **run)
    assert "no-effect" not in [finding.rule for finding in tc.check(moves, **run).findings]


@pytest.mark.parametrize(
    ("overrides", "run"),
    [
        (BARE_FP16, target("0.17.1")),
        ("fp16.enabled=true", target("0.16.9")),
        (f"{BARE_FP16} fp16.loss_scale=128", target("0.16.9")),
        ("Z.stage=2 fp16.enabled=false", target("0.16.9")),
        (f"{AUTOTP} {GATHER}=true", target("0.20.3")),
        (f"{AUTOTP} {GATHER}=false", target("0.20.3", "accelerate")),
        (f"{AUTOTP} {GATHER}=true Z.stage=3", target("0.20.3", "accelerate")),
        (f"Z.stage=1 {GATHER}=true", target("0.20.3", "accelerate")),
        ("bf16.enabled=true fp16.loss_scale=128", target("0.18.2")),
        ("bf16.enabled=true fp16.loss_scale=128", target("0.18.6")),
        ("bf16.enabled=true fp16.loss_scale=128 Z.stage=1", target("0.18.4")),
        ("bf16.enabled=true fp16.initial_scale_power=16", target("0.18.4")),
        ("Z.stage=2 Z.zero_quantized_gradients=true", target("0.20.3", world_size=16)),
    ],
)
def test_a_look_alike_keeps_its_id(overrides, run):
    assert tc.run_id(changed(overrides), **run) == tc.run_id(changed(overrides), **run, scheme=1)


def test_quantized_gradients_count_where_they_can_stop_the_run():
    config = changed("Z.stage=2 Z.zero_quantized_gradients=true")
    assert tc.run_id(config, **target("0.20.3", world_size=12)).startswith("2-")


def test_the_documented_scheme():
    corrections = tc.fingerprint({"fp16.initial_scale_power": 32, "fp16.hysteresis": 1})
    assert f"2-{hashlib.sha256(bytes.fromhex(OLD[2:] + corrections)).hexdigest()[:32]}" == NEW


def test_diff_shows_the_first_loss_scale():
    assert tc.Difference("fp16.initial_scale_power", 32, 16) in tc.diff(MOVES, KEEPS, **OLD_SCALER)
    assert tc.Difference("fp16.initial_scale_power", 32, 16) in tc.diff(MOVES, deepspeed=("0.16.9", "0.20.3"))


def test_autotp_without_gathering_cannot_be_saved():
    report = tc.check(changed(AUTOTP), **target("0.20.3", "accelerate"))
    assert ("zero3-saving", "warning") in [(finding.rule, finding.severity) for finding in report.findings]


def sweep(*sections, **axes):
    base = changed("Z.stage=2")
    return tc.Sweep(base, {"fp16": [dict(config["fp16"]) for config in sections], **axes}, **OLD_SCALER)


def as_version_0_1_0_wrote(folder):
    """Gives the folder's one run the id that it had."""
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        path.write_text(path.read_text().replace(NEW, OLD))
        path.rename(path.with_name(path.name.replace(NEW, OLD)))


@pytest.mark.filterwarnings("ignore::trainconf.ConfigWarning")
class TestSweeps:
    def test_each_run_has_the_id_of_its_config(self):
        axes = {
            "zero_optimization.stage": [0, 1],
            "fp16.loss_scale": [0, 8, 128],
            "bf16.enabled": [False, True],
            "zero_optimization.zero_quantized_gradients": [False, True],
            "world_size": [2, 3],
        }
        grid = tc.Sweep(BASE, axes, deepspeed="0.18.4")
        expected = [
            tc.run_id(point.config, **target("0.18.4", world_size=point.world_size)) for point in grid
        ]
        runs = grid.runs()
        assert runs.ids() == list(dict.fromkeys(expected)) == pickle.loads(pickle.dumps(runs)).ids()
        assert {name[0] for name in expected} == {"1", "2"}

    @pytest.mark.parametrize(
        ("configs", "skip", "left"),
        [
            ([MOVES, KEEPS], [], [NEW, OLD]),
            ([MOVES, KEEPS], [NEW], [OLD]),
            ([MOVES, KEEPS], [OLD], [NEW]),
            ([MOVES], [OLD], []),
            ([MOVES], [NEW], []),
        ],
    )
    def test_skip_takes_both_ids(self, configs, skip, left):
        assert sweep(*configs).runs(skip=skip).ids() == left
        assert [run.id for run in sweep(*configs).stream(skip=skip)] == left

    def test_an_old_id_stands_for_the_first_run_that_had_it(self):
        grid = tc.Sweep(changed("bf16.enabled=true"), {"fp16.loss_scale": [8, 128]}, **target("0.18.4"))
        first, second = grid.runs()
        assert grid.runs(skip=tc.run_id(first.config, **target("0.18.4"), scheme=1)).ids() == [second.id]

    def test_a_stored_config_says_which_run_it_was(self, tmp_path):
        manifest = sweep(MOVES).runs().write_configs(tmp_path / "old")
        as_version_0_1_0_wrote(manifest.parent)
        for earlier in (manifest, manifest.parent):
            assert sweep(MOVES, KEEPS).runs(skip=earlier).ids() == [OLD]
        kept = sweep(KEEPS).runs()
        for earlier in (kept, list(kept), kept.write_configs(tmp_path / "new")):
            assert sweep(MOVES).runs(skip=earlier).ids() == [NEW]
