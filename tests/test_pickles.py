"""Every public result can be sent to another process, and copied."""

import copy
import functools
import inspect
import itertools
import pickle

import pytest

import trainconf as tc
from support import ROOT

MODEL = ROOT / "examples/models/llama-3.2-3b"
CONFIG = {"train_batch_size": 8, "zero_optimization": {"stage": 2}}
TARGET = {"deepspeed": "0.20.3", "world_size": 2}
CLUSTER = {"gpu_memory": "H100", "global_batch": 8, "seq_len": 64, "gpus_per_node": 2, "deepspeed": "0.20.3"}
CLASSES = [name for name in tc.__all__ if inspect.isclass(getattr(tc, name))]
SCRIPT = ROOT / "examples/launch/train.sh"


def raised(function, *arguments, **keywords):
    with pytest.raises(tc.ConfigError) as caught:
        function(*arguments, **keywords)
    return caught.value


def sweep():
    axes = {"train_micro_batch_size_per_gpu": [1, 2, 3], "params.seed": [0, 0, 1]}
    return tc.Sweep(CONFIG, axes, **TARGET, budget=EXAMPLES["Budget"]())


def report():
    return tc.check(CONFIG | {"gradient_cliping": 1}, **TARGET)


EXAMPLES = {
    "Audit": lambda: tc.audit({"transformers": "4.57.1", "accelerate": "0.20.3", "deepspeed": "0.18.0"}),
    "Batch": lambda: tc.solve_batch(world_size=2, global_batch=8),
    "Budget": lambda: tc.Budget(MODEL, gpu_memory="H100", seq_len=64, lora_rank=8, lora_targets={"q_proj"}),
    "Config": lambda: tc.Config(CONFIG),
    "ConfigError": lambda: raised(tc.solve_batch, world_size=3, global_batch=8),
    "ConfigWarning": lambda: tc.ConfigWarning("a warning"),
    "Conversion": lambda: tc.convert(ROOT / "examples/convert/fsdp1.yaml", to="deepspeed"),
    "Difference": lambda: tc.diff(CONFIG, CONFIG | {"train_batch_size": 4}, **TARGET)[0],
    "DoesNotFitError": lambda: raised(tc.plan, MODEL, **CLUSTER | {"gpu_memory": "2GiB"}),
    "Dropped": lambda: sweep().runs().dropped["duplicate"],
    "Estimate": lambda: tc.estimate(MODEL, CONFIG, seq_len=64, **TARGET),
    "Finding": lambda: report().findings[0],
    "Fix": lambda: next(finding.fix for finding in report().findings if finding.fix),
    "InitPlan": lambda: tc.plan_init(rank=0),
    "Label": lambda: tc.check(SCRIPT).findings[-1].related[0],
    "Launch": lambda: tc.launches(SCRIPT)[0],
    "Outcome": lambda: sweep().runs().outcome(1),
    "Plan": lambda: tc.plan(MODEL, **CLUSTER)[0],
    "Point": lambda: sweep()[0],
    "Report": report,
    "Run": lambda: sweep().runs()[0],
    "RunStream": lambda: sweep().stream(),
    "Runs": lambda: sweep().runs(),
    "Sweep": sweep,
}


def through_pickle(protocol, thing):
    return pickle.loads(pickle.dumps(thing, protocol))


COPIERS = [copy.deepcopy, *(functools.partial(through_pickle, n) for n in range(pickle.HIGHEST_PROTOCOL + 1))]


def content(thing):
    """What to compare, for the classes without an equality of their own."""
    if isinstance(thing, Exception):
        return thing.args, vars(thing)
    if isinstance(thing, tc.RunStream):
        return list(thing), thing.dropped
    return (thing.to_dict(), str(thing)) if isinstance(thing, tc.Report) else thing


@pytest.mark.parametrize("name", CLASSES)
def test_a_public_class_pickles_at_every_protocol_and_copies(name):
    thing = EXAMPLES[name]()
    copies = [copier(thing) for copier in COPIERS]
    assert {type(each) for each in copies} == {getattr(tc, name)}
    assert [content(each) for each in copies] == [content(thing)] * len(copies)


@pytest.mark.parametrize("taken", [1, 3, 100])
def test_a_copied_stream_goes_on_from_the_same_run(taken):
    runs = sweep().runs()
    stream = sweep().stream(skip=runs[1], progress=lambda done, total: None)
    assert list(itertools.islice(stream, taken)) == [runs[0], *runs[2:]][:taken]
    copies = [copier(stream) for copier in COPIERS]
    assert [content(each) for each in copies] == [content(stream)] * len(copies)
