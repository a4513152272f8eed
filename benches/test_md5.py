"""`get_config_md5` beside the `json.dumps` and `hashlib.md5` whose digest it reproduces."""

import hashlib
import json

import pytest

from trainconf.compat.launcher import get_config_md5, get_train_ds_config

CONFIGS = {
    "one config": get_train_ds_config(stage=3),
    "1,000 configs": [get_train_ds_config(max_out_tokens=tokens + 1) for tokens in range(1000)],
}


def json_and_hashlib(config):
    return hashlib.md5(json.dumps(config).encode()).hexdigest()


@pytest.mark.parametrize("md5", [get_config_md5, json_and_hashlib], ids=["trainconf", "json + hashlib"])
@pytest.mark.parametrize("size", CONFIGS)
def test_md5(benchmark, size, md5):
    benchmark.group = f"md5 of {size}"
    assert benchmark(md5, CONFIGS[size]) == json_and_hashlib(CONFIGS[size])
