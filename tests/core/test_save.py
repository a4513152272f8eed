"""What `save` writes, and that a write which goes wrong loses nothing."""

import errno
import json
import os
import signal
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hjson
import pytest
import yaml
from core import child
from core.generated import configs, content, exact, examples
from hypothesis import given

import trainconf as tc
from trainconf._core import dumps, write_text

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits and permissions")
CONFIG = {"train_batch_size": 32, "zero_optimization": {"stage": 3, "reduce_bucket_size": 5e8}}
LAUNCHER = {"distributed_type": "DEEPSPEED", "mixed_precision": "no", "deepspeed_config": {"zero_stage": 3}}


def as_hjson_reads(value):
    if isinstance(value, dict):
        return {key: as_hjson_reads(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_hjson_reads(item) for item in value]
    return int(value) if type(value) is float and value.is_integer() and abs(value) < 1e10 else value


@examples(300)
@given(configs())
def test_every_host_reads_the_same(config):
    as_json, as_yaml = dumps(config, "json"), dumps(config, "yaml")
    for read in [json.loads(as_json), yaml.safe_load(as_json), yaml.safe_load(as_yaml)]:
        assert exact(read) == exact(config)
    assert exact(hjson.loads(as_json)) == exact(as_hjson_reads(config))


@examples(60)
@given(configs())
def test_load_gives_back_what_was_saved(config):
    with tempfile.TemporaryDirectory() as folder:
        for format in ["json", "yaml"]:
            assert content(tc.load(tc.save(config, folder, format=format)).to_dict()) == content(config)


def test_names_and_text_never_change(tmp_path):
    saved = tc.save(CONFIG, tmp_path / "new" / "folder")
    assert saved == tmp_path / "new" / "folder" / "deepspeed.999d6a1a9b99fdfae9c2c4b7bb2596a5.json"
    assert saved.read_text() == json.dumps(as_hjson_reads(CONFIG), indent=2) + "\n"
    assert tc.save(CONFIG, tmp_path, format="yaml").name == "deepspeed.999d6a1a9b99fdfae9c2c4b7bb2596a5.yaml"
    saved = tc.save(LAUNCHER, tmp_path)
    assert saved.name == "accelerate.abae0be73ab02117948ebab8cf0af8e9.yaml"
    assert saved.read_text().splitlines()[1:] == [
        'mixed_precision: "no"',
        "deepspeed_config:",
        "  zero_stage: 3",
    ]


def test_an_equal_file_is_left_alone_and_a_damaged_one_is_mended(tmp_path):
    path = tc.save(CONFIG, tmp_path)
    inode = path.stat().st_ino
    assert tc.save(CONFIG, tmp_path).stat().st_ino == inode
    path.write_text("{")
    assert tc.load(tc.save(CONFIG, tmp_path)) == CONFIG


def test_every_rank_may_save_at_once(tmp_path):
    code = """
        import json, pathlib, time
        folder = pathlib.Path(sys.argv[1])
        (folder / f"ready{sys.argv[2]}").touch()
        while len(list(folder.glob("ready*"))) < 4:
            time.sleep(0.001)
        for step in range(40):
            config = {"step": step, "padding": "x" * 100_000}
            assert json.loads(tc.save(config, folder / "out" / str(step)).read_text()) == config
    """
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rank: child.succeeds(code, tmp_path, rank), range(4)))
    assert [len(list(folder.iterdir())) for folder in (tmp_path / "out").iterdir()] == [1] * 40


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        ({"a": [float("inf")]}, {}, "a.0: inf cannot be saved"),
        ({"k" * 2000: 1}, {}, "a key longer than 1024"),
        ({}, {"format": "toml"}, 'format: must be "json" or "yaml"'),
    ],
)
def test_a_refusal_leaves_nothing_behind(config, options, message, tmp_path):
    with pytest.raises(tc.ConfigError, match=message):
        tc.save(config, tmp_path / "new", **options)
    assert list(tmp_path.iterdir()) == []


def test_a_file_in_the_place_of_the_folder(tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(OSError, match="taken"):
        tc.save(CONFIG, tmp_path / "taken")
    assert (tmp_path / "taken").read_text() == "mine"


# A limit on file size makes a write fail partway, as a full disk does. With its signal it kills the writer.
CUT_OFF = """
    import resource, signal
    from trainconf._core import write_text
    signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[1]))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
    for write in [lambda: write_text("old.json", "x" * 99999), lambda: tc.save({"a": "x" * 99999}, "a/b")]:
        try:
            write()
        except OSError as error:
            print(error.errno)
"""


@posix
def test_a_full_disk(tmp_path):
    (tmp_path / "old.json").write_text("old")
    assert child.succeeds(CUT_OFF, "SIG_IGN", cwd=tmp_path).split() == [str(errno.EFBIG)] * 2
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.json": "old"}


@posix
def test_a_kill_in_the_middle_of_a_write(tmp_path):
    (tmp_path / "old.json").write_text("old")
    assert child.python(CUT_OFF, "SIG_DFL", cwd=tmp_path).returncode == -signal.SIGXFSZ
    assert {path.name: path.read_text() for path in tmp_path.glob("[!.]*")} == {"old.json": "old"}


@posix
def test_a_read_only_folder():
    code = """
        import os, pathlib
        if os.getuid() == 0:
            os.setuid(65534)
        assert tc.save({"old": 1}, sys.argv[1]).is_file()
        try:
            tc.save({"new": 1}, sys.argv[1])
        except PermissionError as error:
            print(error.filename)
    """
    with tempfile.TemporaryDirectory() as folder:
        old = tc.save({"old": 1}, folder)
        old.chmod(0o444)
        Path(folder).chmod(0o555)
        assert child.succeeds(code, folder).startswith(f"{folder}/deepspeed.")
        assert list(Path(folder).iterdir()) == [old]


@posix
def test_links_and_permissions_outlast_a_write(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "links" / "link.json"
    link.parent.mkdir()
    link.symlink_to("../real.json")
    write_text(link, "first")
    real.chmod(0o640)
    write_text(link, "second")
    assert (link.is_symlink(), real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (True, "second", 0o640)
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OSError, match="form a loop"):
        write_text(tmp_path / "loop", "")


@posix
def test_a_new_file_follows_the_umask(tmp_path):
    code = "import os; os.umask(0o027); print(oct(tc.save({}, sys.argv[1]).stat().st_mode & 0o777))"
    assert child.succeeds(code, tmp_path) == "0o640\n"
