"""`log_config` and its drop-in, on the console and with real trackers."""

import json
import math
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import yaml
from omegaconf import OmegaConf

import trainconf
from support.ranks import environment, run
from trainconf.compat import foundry

both = pytest.mark.parametrize("log", [trainconf.log_config, foundry.log_config], ids=["native", "drop-in"])


@pytest.fixture(autouse=True)
def _first_rank(monkeypatch):
    monkeypatch.setenv("RANK", "0")


@pytest.fixture
def shown(capsys):
    def shown(log, config, **keywords):
        log(config, **keywords)
        return yaml.safe_load(capsys.readouterr().out)

    return shown


@both
@pytest.mark.parametrize(
    "key",
    [
        "token",
        "hf_token",
        "HF_TOKEN",
        "use_auth_token",
        "apiKey",
        "api-key",
        "wandb_key",
        "db_password",
        "secret",
    ],
)
def test_a_secret_key_is_hidden_at_any_depth(shown, log, key):
    config = {"a": [{key: "swordfish"}], "b": {key: {"c": [1234, "x", True, None]}}}
    hidden = {"a": [{key: "<redacted>"}], "b": {key: {"c": ["<redacted>", "<redacted>", True, None]}}}
    assert shown(log, config) == hidden
    assert config["a"][0][key] == "swordfish"


@both
def test_the_fields_own_tokens_and_keys_are_shown(shown, log):
    config = dict.fromkeys(
        ["tokenizer", "eos_token", "pad_token_id", "max_out_tokens", "text_key", "key"], "value"
    )
    config |= {
        "num_experts_per_token": 2,
        "use_auth_token": True,
        "url": "https://user@host:80/a?max_tokens=5",
    }
    config |= {"think_token": "<think>", "max_token": 512, "pwd": "/home/user"}
    assert shown(log, config) == config


@both
def test_secrets_inside_other_text_are_hidden(shown, log):
    config = {
        "password": "swordfish",
        "command": "login swordfish",
        "uri": "postgresql://me:p@ss@host/db",
        "link": "https://host/f?a=1&access_token=abc&b=2",
        "note": "uses hf_" + "a" * 34,
    }
    assert list(shown(log, config).values())[1:] == [
        "login <redacted>",
        "postgresql://me:<redacted>@host/db",
        "https://host/f?a=1&access_token=<redacted>&b=2",
        "uses <redacted>",
    ]


def test_interpolations_are_resolved_without_leaking(shown, monkeypatch):
    monkeypatch.setenv("EXAMPLE_API_KEY", "swordfish")
    config = OmegaConf.create(
        {"n": 2, "m": "${n}", "header": "Bearer ${oc.env:EXAMPLE_API_KEY}", "later": "???"}
    )
    assert shown(trainconf.log_config, config) == {
        "n": 2,
        "m": 2,
        "header": "Bearer <redacted>",
        "later": "???",
    }


def test_more_keys_can_be_hidden_and_files_and_odd_values_are_taken(shown, tmp_path):
    file = trainconf.save({"a": {"b": 1, "c": 2}, "b": 3, "d": {"owner": "me"}}, tmp_path)
    expected = {"a": {"b": "<redacted>", "c": 2}, "b": 3, "d": {"owner": "<redacted>"}}
    assert shown(trainconf.log_config, file, redact=["a.b", "owner"]) == expected
    odd = {1: math.nan, "p": Path("a"), "t": (np.int64(1), np.bool_(True), 2**70), "s": "\ud800\x1b"}
    assert shown(trainconf.log_config, odd) == {
        "1": "nan",
        "p": "a",
        "t": [1, True, str(2**70)],
        "s": "\\ud800\x1b",
    }


@both
def test_other_ranks_are_silent_but_see_a_cycle_too(log, monkeypatch, capsys):
    monkeypatch.setenv("RANK", "1")
    config = {"a": 1}
    log(config)
    assert capsys.readouterr().out == ""
    config["a"] = [config, config]
    with pytest.raises(trainconf.ConfigError, match="contains itself"):
        log(config)


def test_the_drop_in_prints_a_plain_dict_without_omegaconf(shown, monkeypatch):
    assert shown(foundry.log_config, {"a": "${unclosed"}) == {"a": "${unclosed"}
    monkeypatch.setitem(sys.modules, "omegaconf", None)
    assert shown(foundry.log_config, {"a": [1]}) == {"a": [1]}


@pytest.mark.parametrize("tracker", ["wandb", "mlflow"])
def test_a_missing_tracker_names_its_extra(tracker, monkeypatch):
    monkeypatch.setitem(sys.modules, tracker, None)
    with pytest.warns(trainconf.ConfigWarning, match=rf"trainconf\[{tracker}\]"):
        trainconf.log_config({}, console=False, **{tracker: True})
    with pytest.raises(ModuleNotFoundError, match=rf"trainconf\[{tracker}\]"):
        foundry.log_config({"loggers": {tracker: {}}})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trackers")
    homes = {f"WANDB_{name}": str(folder) for name in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR")}
    done = run(
        [sys.executable, Path(__file__).with_name("trackers.py")], cwd=folder, env=environment(**homes)
    )
    assert done.returncode == 0, done.stdout[-6000:]
    assert "do-not-store-this" not in done.stdout
    return folder


@pytest.fixture
def outcomes(folder):
    return json.loads((folder / "outcomes.json").read_text())


@pytest.mark.parametrize("name", ["native", "drop-in"])
def test_wandb_holds_the_second_config(outcomes, name):
    assert outcomes[name]["wandb"]["optim"] == {"lr": 0.2, "seed": 7}
    assert outcomes[name]["wandb"]["hub"] == {"token": "<redacted>"}


def test_mlflow_holds_dotted_parameters_and_the_change_as_a_tag(outcomes):
    params = outcomes["native"]["params"]
    assert (params["optim.lr"], params["optim.seed"], params["hub.token"]) == ("0.1", "7", "<redacted>")
    assert sorted(value[:1] for key, value in params.items() if key.startswith("odd.")) == [
        "1",
        "2",
        "3",
        "x",
    ]
    assert outcomes["native"]["tags"] == {"optim.lr": "0.2"}


def test_the_drop_in_keeps_the_originals_mlflow_names(outcomes):
    assert outcomes["drop-in"]["params"]["optim"] == "{'lr': 0.1, 'seed': 7}"
    assert outcomes["drop-in"]["tags"] == {"optim": "{'lr': 0.2, 'seed': 7}"}


def test_a_prefix_leaves_the_trainers_names_free(outcomes):
    assert outcomes["prefixed"] == {"ds.max_grad_norm": "1", "max_grad_norm": "1.0"}


def test_mlflows_file_store_takes_a_key_beside_one_that_starts_with_it(outcomes):
    assert outcomes["file store"] == {"a": "1", "a_b": "2", "c/d": "3", "c_": "4"}


def test_a_failing_tracker_is_a_warning(monkeypatch):
    def active_run():
        raise ConnectionError("the server is down")

    monkeypatch.setitem(sys.modules, "mlflow", types.SimpleNamespace(active_run=active_run))
    with pytest.warns(trainconf.ConfigWarning, match="mlflow raised ConnectionError: the server is down"):
        trainconf.log_config({}, console=False, mlflow=True)


def test_no_secret_is_on_disk(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert any(path.suffix == ".wandb" and b"<redacted>" in path.read_bytes() for path in files)
    assert [path for path in files if b"do-not-store-this" in path.read_bytes()] == []


def test_a_tracker_without_a_run_is_a_warning(outcomes):
    assert [("wandb" in text, "mlflow" in text) for text in outcomes["without runs"]] == [
        (True, False),
        (False, True),
    ]
