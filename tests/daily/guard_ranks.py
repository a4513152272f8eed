"""Each rank guards real objects, and writes what happened to it."""

import json
import os
import sys
import warnings
from pathlib import Path

from accelerate import DeepSpeedPlugin
from transformers import TrainingArguments

import trainconf

FOLDER = Path(sys.argv[1])
AUTO = {
    "train_batch_size": "auto",
    "train_micro_batch_size_per_gpu": "auto",
    "zero_optimization": {"stage": 2},
}


def arguments(**keywords):
    return TrainingArguments(FOLDER, use_cpu=True, per_device_train_batch_size=2, report_to=[], **keywords)


def outcome(thing, **keywords):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            report = trainconf.guard(thing, **keywords)
        except trainconf.ConfigError as error:
            return f"raised {error}"
    said = [str(each.message) for each in caught if each.category is trainconf.ConfigWarning]
    return f"warned {said[0]}" if said else f"passed at {report.to_dict()['world_size']}"


doubtful = arguments(deepspeed=AUTO | {"max_grad_norm": 1})
outcomes = {
    "plain": outcome(arguments()),
    "good": outcome(arguments(deepspeed=AUTO)),
    "doubtful": outcome(doubtful),
    "strict": outcome(doubtful, strict=True),
    "for one process": outcome(arguments(deepspeed=AUTO | {"train_batch_size": 2})),
    "plugin": outcome(DeepSpeedPlugin(zero_stage=2, gradient_accumulation_steps=2)),
    "bad plugin": outcome(
        DeepSpeedPlugin(hf_ds_config=AUTO | {"zero_optimization": {"stage": 2, "overlap_com": True}})
    ),
}
(FOLDER / f"{os.environ['RANK']}.json").write_text(json.dumps(outcomes))
