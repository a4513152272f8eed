"""No output holds a secret. All of these are made up."""

import pickle

import pytest

import trainconf as tc

BY_LOOK = "hf_" + "madeUp0123" * 4
BY_NAME = "madeUp9876543210Zq"
TYPO = '{"train_batch_size": "auto", "zero_optimization": {"overlap_com": true}, "comet": {"api_key": "%s"}}'


def leaks(text, secret):
    return any(secret[start : start + 8] in text for start in range(len(secret) - 7))


@pytest.mark.parametrize("secret", [BY_LOOK, BY_NAME, BY_NAME * 12])
@pytest.mark.parametrize(
    "script",
    [
        "torchrun train.py --hub_token {0} --deepspeed gone.json",
        "torchrun train.py --hub_token={0} --run_name {0} --deepspeed {0}.json",
        "T={0}; torchrun train.py --hub_token $T --deepspeed ds.json --optim $T",
        'export HF_TOKEN="{0}"; torchrun train.py --max_steps $HF_TOKEN --deepspeed ds.json',
        "torchrun train.py --hub_token {0} --run_name " + "n" * 60 + " --deepspeed gone.json",
    ],
)
def test_nothing_shows_it(script, secret, write, run):
    write({"a.sh": script.format(secret) + "\n", "train.py": "", "ds.json": TYPO % secret})
    report, launches = tc.check("a.sh"), tc.launches("a.sh")
    assert "exposed-secret" in [finding.rule for finding in report.findings]
    with pytest.raises(tc.ConfigError) as raised:
        report.raise_for_errors()
    shown = [report, report.findings, report.to_dict(), pickle.dumps(report), raised.value, launches]
    for flags in ["--notes", "--format=json", "--format=github", "--diff", "--ignore=exposed-secret"]:
        shown.append(run("check", ".", flags))
    shown += [run("show", "a.sh"), run("show", "a.sh", "--format=json"), run("check", "a.sh", "--fix")]
    assert [text for text in map(str, shown) if leaks(text, secret)] == []


def test_a_fix_keeps_the_secret_in_its_file(write, run, tmp_path):
    write({"ds.json": TYPO % BY_NAME})
    assert "*" * len(BY_NAME) in run("check", "ds.json", "--diff").out
    run("check", "ds.json", "--fix")
    assert (tmp_path / "ds.json").read_text() == (TYPO % BY_NAME).replace("overlap_com", "overlap_comm")


def test_one_from_outside_the_script_is_masked_without_a_warning(write):
    write({"a.sh": "source keys.env\ntorchrun train.py --deepspeed ds.json --run_name $HF_TOKEN$API_KEY\n"})
    write({"keys.env": f"export HF_TOKEN={BY_NAME}\n"})
    env = {"API_KEY": BY_NAME[::-1]}
    assert tc.launches("a.sh", env=env)[0].arguments["run_name"] == "*" * 2 * len(BY_NAME)
    assert "exposed-secret" not in [finding.rule for finding in tc.check("a.sh", env=env).findings]


def test_one_in_a_recipe_is_reported_once(write, run):
    recipe = f"model_name_or_path: m\ndataset_name: d\noutput_dir: o\nhub_token: {BY_NAME}\n"
    write({"sft.yaml": recipe, "a.sh": "trl sft --config sft.yaml\n"})
    done = run("check", ".")
    assert done.out.count("warning[exposed-secret]") == 1
    assert not leaks(f"{done}{tc.launches('a.sh')}{tc.launches('sft.yaml')}", BY_NAME)
