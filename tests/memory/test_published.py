"""The estimate against runs that others measured on GPUs. docs/plan.md must show the errors as they are."""

import json
import statistics

import pytest
from memory.common import GIB, LLAMA_7B, config
from memory.gpu_runs import table

import trainconf as tc
from support import ROOT


@pytest.fixture(scope="module")
def pairs():
    return table.estimated()


def test_the_tensors_are_close_to_what_was_allocated(pairs):
    errors = [abs(error) for error in table.errors(pairs)]
    assert statistics.median(errors) <= 0.02
    assert statistics.quantiles(errors, n=10)[-1] <= 0.10


def test_no_run_that_failed_is_said_to_fit(pairs):
    verdicts = table.verdicts(pairs, failed=True)
    assert verdicts["fits"] == 0
    assert verdicts["does not fit"] >= 0.7 * verdicts.total()


def test_no_run_that_ran_is_said_not_to_fit(pairs):
    verdicts = table.verdicts(pairs, failed=False)
    assert verdicts["does not fit"] == 0
    assert verdicts["fits"] >= 0.8 * verdicts.total()


def test_the_docs_show_todays_errors(pairs):
    page = (ROOT / "docs" / "plan.md").read_text(encoding="utf-8")
    assert [line for line in table.tables(pairs) if line not in page] == []


def test_the_set_ups_that_qwen_recommends_fit():
    """Qwen's first models are Llamas with as many key heads as heads and a larger vocabulary."""
    small = json.loads((LLAMA_7B / "config.json").read_text()) | {"vocab_size": 151_936}
    large = small | {"hidden_size": 5120, "intermediate_size": 13_696, "num_hidden_layers": 40}
    large |= {"num_attention_heads": 40, "num_key_value_heads": 40}
    options = {"seq_len": 512, "attention": "flash_attention_2", "checkpointing": True}
    for model, stage, gpus in [(small, 3, 2), (small, 2, 4), (large, 3, 4)]:
        assert tc.estimate(model, config(stage, accumulation=16), world_size=gpus, **options).peak < 80 * GIB
