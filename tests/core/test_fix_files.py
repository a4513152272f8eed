"""`check` and `check --fix` on files as people save them."""

import codecs
import json
import os
import stat

import hjson
import pytest
import yaml
from core import child

import trainconf as tc
from support import SHARED
from trainconf._core import check as core

BROKEN = {
    "json": '{\n\t"train_batch_size": 8,\n\t"zero_optimization": {\n\t\t"stge": 2 // é\n\t}\n}\n',
    "yaml": "train_batch_size: 8\nzero_optimization:\n    # é\n    stge: 2\n",
}
HOST_PARSERS = {
    ("json", "deepspeed"): hjson.loads,
    ("json", "transformers"): json.loads,
    ("yaml", "deepspeed"): yaml.safe_load,
}
SAVERS = {
    "plain": str.encode,
    "a BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "tabs": lambda text: text.replace(": ", ":\t").encode(),
    "a comment": lambda text: ("# why\n" + text).encode(),
    "a trailing comma": lambda text: text.replace("\n}", ",\n}").encode(),
}


def fix(path, *flags):
    return child.command("check", path, "--fix", "--deepspeed=0.20.3", "--world-size=2", *flags)


@pytest.mark.parametrize("saver", SAVERS)
@pytest.mark.parametrize(("format", "host"), HOST_PARSERS)
def test_check_says_when_the_host_would_refuse_the_file(format, host, saver, tmp_path):
    path = tmp_path / f"my config é.{format.upper()}"
    config = {"train_batch_size": 8, "zero_optimization": {"stage": 2}}
    clean = json.dumps(config, indent=2) if format == "json" else yaml.safe_dump(config)
    path.write_bytes(SAVERS[saver](clean))
    try:
        host_reads = HOST_PARSERS[format, host](path.read_text(encoding="utf-8")) == config
    except (ValueError, yaml.YAMLError):
        host_reads = False
    findings = tc.check(path, host=host, deepspeed="0.20.3", world_size=2).findings
    # The script opens a YAML file itself, and may know its encoding.
    refusal = "warning" if (format, saver) == ("yaml", "UTF-16") else "error"
    assert {finding.severity for finding in findings} - {"note"} == (set() if host_reads else {refusal})


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("format", BROKEN)
def test_a_fix_changes_only_what_it_mends(format, newline, tmp_path):
    path = tmp_path / f"config.{format}"
    before = BROKEN[format].replace("\n", newline).encode()
    path.write_bytes(before)
    assert fix(path, "--diff").returncode == 1
    assert path.read_bytes() == before
    assert fix(path).returncode == 0
    assert path.read_bytes() == before.replace(b"stge", b"stage")
    inode = path.stat().st_ino
    assert fix(path).returncode == 0
    assert (path.stat().st_ino, list(tmp_path.iterdir())) == (inode, [path])


def test_a_file_from_powershell_becomes_one_that_the_host_reads(tmp_path):
    path, text = tmp_path / "config.json", BROKEN["json"].replace("\n", "\r\n")
    path.write_bytes(SAVERS["UTF-16"](text))
    assert fix(path).returncode == 0
    assert path.read_bytes() == text.replace("stge", "stage").encode()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")
def test_a_fix_keeps_the_link_and_the_permissions(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    real.write_text(BROKEN["json"], encoding="utf-8")
    real.chmod(0o604)
    link.symlink_to("real.json")
    assert fix(link).returncode == 0
    assert tc.load(real)["zero_optimization"] == {"stage": 2}
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o604)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits")
def test_a_fix_on_a_full_disk_loses_nothing(tmp_path):
    path = tmp_path / "config.json"
    path.write_text(BROKEN["json"], encoding="utf-8")
    code = """
        import resource
        from trainconf.cli import main
        sys.dont_write_bytecode = True
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
        sys.exit(main(["check", sys.argv[1], "--fix"]))
    """
    done = child.python(code, path)
    assert (done.returncode, done.stdout, done.stderr) == (2, "", f"error: {path}: File too large\n")
    assert (path.read_text(encoding="utf-8"), list(tmp_path.iterdir())) == (BROKEN["json"], [path])


@pytest.mark.parametrize("flag", ["--format=text", "--format=json", "--format=github", "--diff", "--fix"])
def test_control_characters_never_reach_the_terminal(flag, tmp_path):
    path = tmp_path / "\x1b[2J.json"
    zero = '{"stge": "\\u001b[2J", "\\u009b\\r": 1} // \x1b]0;x\x07\u202e'
    path.write_text(f'{{"bf16": "\\u001b", "zero_optimization": {zero}\n}}', encoding="utf-8")
    done = child.command("check", path, "--notes", flag)
    assert done.returncode == 1
    assert (done.stdout + done.stderr).replace("\n", "").isprintable(), ascii(done.stdout)


@pytest.mark.skipif(not (SHARED / "corpus").is_dir(), reason="needs the corpus of public configs")
def test_fixing_a_public_file_equals_fixing_its_config():
    options, changed = core.Options(deepspeed="0.20.3", upgrade_from="0.14.0"), 0
    for path in (SHARED / "corpus" / "deepspeed").rglob("*.json"):
        try:
            json.loads(path.read_text())
            expected = tc.fix(tc.load(path), unsafe=True, deepspeed="0.20.3", upgrade_from="0.14.0")
        except ValueError:
            continue
        files, _, report = core.fix_file(path, options, True, False)
        if not report.is_refusal:
            assert expected == json.loads(files[0][2] if files else path.read_text()), path
        changed += len(files)
    assert changed > 50
