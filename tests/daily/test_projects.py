"""`trainconf check` on folders and pasted text, with `[tool.trainconf]` and silencing comments."""

import json

import pytest

from support import ROOT

GOOD = '{"train_micro_batch_size_per_gpu": 2}'
TYPO = '{"train_micro_batch_size_per_gpu": 2, "zero_optimization": {"stage": 2, "overlap_com": true}}'
ODD_BATCH = '{"train_batch_size": 6, "train_micro_batch_size_per_gpu": 2}'
LAUNCH = "torchrun --nproc_per_node 2 train.py --per_device_train_batch_size 2 --deepspeed ds.json\n"
PROGRAM = {"train.py": ""}


def reports(done):
    return {report["file"]: report for report in json.loads(done.out)["reports"]}


def rules(done):
    findings = [finding for report in reports(done).values() for finding in report["findings"]]
    return [finding["rule"] for finding in findings if finding["severity"] != "note"]


def test_a_search_takes_the_scripts_that_train(write, run):
    write(
        {
            **PROGRAM,
            "ds.json": GOOD,
            "a.sh": LAUNCH,
            "jobs/b.slurm": LAUNCH,
            "bin/start": "#!/usr/bin/env bash\n" + LAUNCH,
            "hidden_by_a_quote.sh": 'echo "starting\n' + LAUNCH,
            "install.sh": "pip install deepspeed --upgrade\n",
            "broken_install.sh": 'pip install deepspeed --upgrade\necho "done\n',
            "notes.md": LAUNCH,
            "LICENSE": LAUNCH,
            "out/old.sh": LAUNCH,
            ".gitignore": "out/\n",
        }
    )
    wanted = ["a.sh", "bin/start", "ds.json", "hidden_by_a_quote.sh", "jobs/b.slurm"]
    assert list(reports(run("check", ".", "--format", "json"))) == wanted
    done = run("check", "install.sh", "notes.md", "LICENSE", "train.py", "--only-configs")
    assert (done.status, done.out) == (0, "")
    assert "no-launch" in run("check", "install.sh").out


def test_a_folder_without_training_is_an_error(write, run):
    write({"tools/install.sh": "pip install torch\n", "configs/a.json": GOOD})
    done = run("check", "tools")
    assert done.status == 2 and "tools: there is no launch script" in done.err
    assert run("check", ".", "configs").status == 0


def test_a_fault_is_reported_and_counted_once(write, run):
    write({**PROGRAM, "ds.json": TYPO} | {f"run{number:02}.sh": LAUNCH for number in range(40)})
    done = run("check", ".")
    assert done.status == 1 and done.out.count("error[unknown-key]") == 1
    assert done.out.splitlines()[-1].startswith("41 files checked: 1 error")
    assert list(reports(run("check", ".", "--format", "json"))) == [
        "ds.json",
        *(f"run{n:02}.sh" for n in range(40)),
    ]
    assert run("check", ".", "--diff").out.count("+++") == 1
    assert run("check", ".", "--fix").out.count("fixed:") == 1
    assert run("check", ".").status == 0


def test_quiet_prints_findings_alone(write, run):
    write({"good.json": GOOD, "typo.json": TYPO})
    assert run("check", "good.json", "--quiet").out == ""
    done = run("check", ".", "-q")
    assert done.status == 1 and "unknown-key" in done.out
    assert "good.json" not in done.out and "checked" not in done.out


def test_exclusions(write, run):
    write(
        {
            "a.json": GOOD,
            "old/b.json": TYPO,
            "vendor/x/c.json": TYPO,
            "vendor/x/pyproject.toml": "[tool.trainconf",
        }
    )
    write({"pyproject.toml": '[tool.trainconf]\nexclude = ["vendor"]\n'})
    assert list(reports(run("check", ".", "--exclude", "./old/", "--format", "json"))) == ["a.json"]
    assert run("check", "old/b.json", "--exclude", "old").status == 1
    assert run("check", "vendor/x/c.json", "--only-configs").status == 0


def test_per_file_ignores_follow_the_file_that_holds_the_fault(write, run):
    write({**PROGRAM, "ds.json": TYPO, "new/ds.json": TYPO, "a.sh": LAUNCH})
    write({"pyproject.toml": '[tool.trainconf.per-file-ignores]\n"/ds.json" = ["unknown-key"]\n'})
    assert [run("check", name).status for name in ("ds.json", "a.sh", "new/ds.json")] == [0, 0, 1]
    assert "fixed" not in run("check", "a.sh", "--fix").out


def test_the_table_gives_the_target_and_flags_win(write, run, monkeypatch):
    table = '[tool.trainconf]\nworld-size = 4\ncwd = "work"\nenv = {N = 3}\nhost = "deepspeed"\n'
    script = "torchrun --nproc_per_node $N train.py --deepspeed ds.json\n"
    write({"pyproject.toml": table, "work/ds.json": ODD_BATCH, "work/train.py": "", "jobs/a.sh": script})
    monkeypatch.chdir("jobs")
    assert rules(run("check", "../work/ds.json", "--format", "json")) == ["batch-mismatch"]
    assert run("check", "../work/ds.json", "--world-size", 3).status == 0
    done = run("check", "a.sh", "--format", "json")
    assert reports(done)["a.sh"]["world_size"] == 3 and "missing-file" not in rules(done)
    assert reports(run("check", "a.sh", "--env", "N=1", "--format", "json"))["a.sh"]["world_size"] == 1


def test_the_table_gives_trainer_arguments_and_a_budget(write, run):
    model = (ROOT / "examples/models/llama-3-8b/config.json").read_text()
    table = "[tool.trainconf]\nworld-size = 1\ntrainer-args = {per_device_train_batch_size = 4}\n"
    table += 'budget = {model = "model", gpu-memory = "24GiB", seq-len = 512}\n'
    write(
        {
            "pyproject.toml": table,
            "ds.json": GOOD[:-1] + ', "zero_optimization": {"stage": 1}}',
            "model/config.json": model,
        }
    )
    assert set(rules(run("check", "ds.json", "--format", "json"))) == {"trainer-mismatch", "will-not-fit"}
    flags = ["--trainer-arg", "per_device_train_batch_size=2", "--gpu-memory", "900GiB"]
    assert rules(run("check", "ds.json", *flags, "--format", "json")) == []


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("world-size = 0", "world-size"),
        ("world_size = 2", "world_size"),
        ('host = "torch"', "host"),
        ('cwd = "nowhere"', "cwd"),
        ("env = {A = [1]}", "env.A"),
        ('exclude = ["a/{b"]', "exclude"),
        ('per-file-ignores = {"a" = ["nothing"]}', "per-file-ignores"),
        ("budget = {seq-len = 1}", "budget"),
    ],
)
def test_a_bad_table_names_its_key(line, key, write, run):
    write({"pyproject.toml": f"[tool.trainconf]\n{line}\n", "ds.json": GOOD})
    done = run("check", "ds.json")
    assert done.status == 2 and "pyproject.toml:" in done.err and f"tool.trainconf.{key}: " in done.err


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.sh", "torchrun train.py --deepspeed gone.json  # COMMENT\n"),
        ("a.sh", "# COMMENT\n# It is made by hand.\ntorchrun train.py \\\n  --deepspeed \\\n  gone.json\n"),
        ("a.sh", "FILE=gone.json # COMMENT\necho\ntorchrun train.py --deepspeed $FILE\n"),
        ("a.yaml", "train_batch_size: 2\nzero_optimization:\n  # COMMENT\n  overlap_com: true\n"),
        ("a.hjson", "{\ntrain_batch_size: 2\nzero_optimization: {\n  overlap_com: true // COMMENT\n}\n}\n"),
    ],
)
def test_a_comment_silences_its_rules(name, text, write, run):
    for names, status in [("missing-file, unknown-key", 0), ("no-effect", 1)]:
        write({**PROGRAM, name: text.replace("COMMENT", f"trainconf: ignore[{names}]")})
        assert run("check", name).status == status


def test_a_comment_reaches_no_further(write, run):
    line = "torchrun train.py --deepspeed gone{}.json"
    comment = "# trainconf: ignore[missing-file]"
    write(
        {
            **PROGRAM,
            "a.sh": "\n".join([comment, line.format(1), f"{line.format(2)} {comment}", line.format(3)]),
        }
    )
    findings = reports(run("check", "a.sh", "--format", "json"))["a.sh"]["findings"]
    assert [finding["line"] for finding in findings if finding["rule"] == "missing-file"] == [4]


def test_pasted_text(write, run):
    write({**PROGRAM, "ds.json": TYPO})
    assert rules(run("check", "--command", f"$ {LAUNCH}", "--format", "json")) == ["unknown-key"]
    for text, kind in [
        (LAUNCH, "script"),
        (TYPO, "deepspeed"),
        ("# zero\nzero_optimization:\n  stage: 9\n", "deepspeed"),
    ]:
        done = run("check", "-", "--format", "json", stdin=text)
        assert (done.status, reports(done)["<stdin>"]["kind"]) == (1, kind)
    assert '"overlap_comm"' in run("check", "-", "--diff", stdin=TYPO).out
    done = run("check", "-", "--fix", stdin=TYPO)
    assert done.status == 2 and "--diff" in done.err


def test_github_output_says_what_was_not_checked(write, run):
    write({**PROGRAM, "a.sh": "torchrun --nproc_per_node $N train.py --deepspeed=gone.json\n"})
    lines = run("check", ".", "--format", "github").out.splitlines()
    assert any(line.startswith("::error title=trainconf (missing-file),file=a.sh,line=1,") for line in lines)
    assert lines[-1].startswith("::notice title=trainconf (not checked),file=a.sh::") and "$N" in lines[-1]


@pytest.mark.parametrize("value", ["STAGE", "${stage}", '"<stage>"'])
def test_a_search_names_a_template_and_judges_only_what_is_made_of_it(write, run, value):
    text = '{"train_batch_size": 8, "zero_optimization": {\n"stage": ' + value + "\n}}"
    write({"ds_TEMPLATE.json": text, "ds.json": text, "sound_template.json": GOOD})
    done = run("check", ".", "--format=json")
    assert {name: report["ok"] for name, report in reports(done).items()} == {
        "ds.json": False,
        "sound_template.json": True,
    }
    assert json.loads(done.out)["not_checked"] == [{"file": "ds_TEMPLATE.json", "looks_like": "a template"}]
    assert run("check", "ds_TEMPLATE.json").status == 1


@pytest.mark.parametrize("name", ["./configs/./ds.json", "jobs/../configs/ds.json", "$(pwd)/configs/ds.json"])
def test_a_file_that_is_reached_by_a_detour_has_its_plain_name(write, run, name):
    write({**PROGRAM, "configs/ds.json": TYPO, "jobs/a.sh": LAUNCH.replace("ds.json", name)})
    findings = reports(run("check", "./jobs//a.sh", "--format=json"))["jobs/a.sh"]["findings"]
    assert [finding["file"] for finding in findings if finding["rule"] == "unknown-key"] == [
        "configs/ds.json"
    ]


def test_json_is_ascii_whatever_the_files_hold(write, run):
    write({"é🙂.json": TYPO})
    done = run("check", "é🙂.json", "--format=json")
    assert done.out.isascii() and list(reports(done)) == ["é🙂.json"]


@pytest.mark.parametrize("table", ["[tool.trainconf]\nignore", "[project]\ndependencies"])
@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        ('{} =\u00a0["x"]', "a no-break space"),
        ("{} = [\u201cx\u201d]", "a curly quote"),
        ('```toml\n{} = ["x"]\n```', "Markdown code fence"),
    ],
)
def test_what_pasting_has_left_in_a_pyproject_is_named(write, run, table, pasted, cause):
    write({"ds.json": GOOD, "pyproject.toml": pasted.format(table)})
    done = run("check", "ds.json", "--versions=pyproject.toml")
    assert done.status == 2 and "pyproject.toml:" in done.err and cause in done.err
