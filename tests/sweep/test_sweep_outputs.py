"""Manifests, folders, Arrow tables and Slurm scripts."""

import json
import math
import re
import subprocess

import pytest

import trainconf as tc
from support.sweeps import LR, MICRO, PREFETCH, RELEASE, STAGE, quietly, sweep

COMMAND = "train.py {config} --params-from TRAINCONF_PARAMS"
WRITERS = {
    "manifest": lambda runs, path, **options: runs.write_manifest(path, **options),
    "configs": lambda runs, path, **options: runs.write_configs(path, **options),
    "slurm": lambda runs, path, **options: runs.write_slurm(path, COMMAND, gpus_per_node=8, **options),
}


@pytest.fixture(scope="module")
def many():
    return sweep({"params.n": range(60_000)}).runs()


def tree(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_manifest_and_the_files_reproduce_every_id(tmp_path):
    runs = sweep().runs()
    header, *lines = map(json.loads, runs.write_configs(tmp_path / "a" / "b").read_text().splitlines())
    target = {"deepspeed": RELEASE, "host": "deepspeed"}
    form = {"format": "trainconf-manifest", "version": 1, "id_scheme": 1}
    assert header == {**form, **target, "trainconf": tc.__version__, "points": 48}
    assert len(list((tmp_path / "a" / "b").iterdir())) == 25
    for line, run in zip(lines, runs, strict=True):
        batch = {name: getattr(run.batch, name) for name in ("global_batch", "micro_batch", "accumulation")}
        assert line == {**vars(run), "batch": batch}
        file = tmp_path / "a" / "b" / f"{run.id}.json"
        assert tc.run_id(file, world_size=line["world_size"], params=line["params"], **target) == run.id
        assert tc.check(file, world_size=line["world_size"], **target).ok


def test_a_folder_is_extended_and_mended(tmp_path):
    runs = sweep().runs()
    runs[:3].write_configs(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    kept, torn = (tmp_path / f"{run.id}.json" for run in runs[:2])
    inode = kept.stat().st_ino
    torn.write_text("{")
    runs.write_configs(tmp_path)
    assert (kept.stat().st_ino, tc.load(torn), len(tree(tmp_path))) == (inode, runs[1].config, 26)


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_an_interrupted_write_leaves_nothing_and_can_be_repeated(name, exists, many, tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    out = tmp_path / "new" / "out"
    if exists:
        WRITERS[name](many[:2], out)
    before = tree(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        WRITERS[name](many, out, progress=interrupt)
    assert tree(tmp_path) == before
    WRITERS[name](many[:5], out)
    lines = (out if name == "manifest" else out / "manifest.jsonl").read_text().splitlines()
    assert [json.loads(line)["id"] for line in lines[1:]] == many[:5].ids()


@pytest.mark.parametrize("name", WRITERS)
def test_what_cannot_be_written_is_refused(name, tmp_path):
    with pytest.raises(tc.ConfigError, match=f"{LR}: inf cannot be saved"):
        WRITERS[name](sweep({LR: [1, math.inf]}).runs(), tmp_path / "out")
    assert tree(tmp_path) == {}
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="file"):
        WRITERS[name](sweep().runs(), tmp_path / "file" / "out")


def test_polars_reads_the_runs():
    polars = pytest.importorskip("polars")
    runs = sweep().runs()
    frame = polars.DataFrame(runs)
    numbers = ["index", "world_size", "global_batch", "micro_batch", "accumulation"]
    assert frame.columns == ["id", *numbers, STAGE, MICRO, PREFETCH, "params.seed"]
    for row, run in zip(frame.iter_rows(named=True), runs, strict=True):
        batch = {name: getattr(run.batch, name) for name in numbers[1:]}
        assert row == {"id": run.id, "index": run.index, **batch, **run.values}
    assert polars.DataFrame(runs[:0]).schema == frame.schema
    assert polars.DataFrame(runs[::-1]).equals(frame.reverse())


def test_pyarrow_reads_every_type_in_batches():
    pyarrow = pytest.importorskip("pyarrow")
    columns = {
        "params.flag": ([True, None], "bool", [True, None]),
        "params.whole": ([1, 2**60], "int64", [1, 2**60]),
        "params.number": ([1, 0.5], "double", [1, 0.5]),
        "params.text": (["é", None], "large_string", ["é", None]),
        "params.mixed": (["auto", [1, {"a": 2}]], "large_string", ['"auto"', '[1, {"a": 2}]']),
        "id": ([1, 2], "int64", [1, 2]),
    }
    rows = list(zip(*(values for values, _, _ in columns.values()), strict=True))
    runs = quietly(sweep({"params.n": range(35_000), tuple(columns): rows}).runs)
    table = pyarrow.table(runs)
    table.validate(full=True)
    assert (table["id"].to_pylist(), table["id"].num_chunks) == (runs.ids(), 2)
    assert table.schema.metadata[b"trainconf.deepspeed"] == RELEASE.encode()
    for name, (_, kind, values) in columns.items():
        column = table["config.id" if name == "id" else name]
        assert (str(column.type), column[-2:].to_pylist()) == (kind, values)


def test_arrays_are_grouped_by_nodes_and_split(tmp_path):
    axes = {"params.seed": range(3), "world_size": [4, 8, 12, 32]}
    runs = sweep(axes, {MICRO: 1}).runs()
    sbatch = {"cpus_per_task": 4, "exclusive": True, "requeue": False}
    submit = runs.write_slurm(
        tmp_path, "train.py {config} {params}", gpus_per_node=8, max_array_size=2, sbatch=sbatch
    )
    found = {}
    for script in tmp_path.glob("*.sbatch"):
        text = script.read_text()
        options = dict(re.findall(r"^#SBATCH --([\w-]+)=?(.*)$", text, re.MULTILINE))
        assert (options["cpus-per-task"], options["exclusive"], "requeue" in options) == ("4", "", False)
        ids = re.findall(r"^\d+\) id=(\S+)", text, re.MULTILINE)
        assert options["array"] == f"0-{len(ids) - 1}" and len(ids) <= 2
        found |= dict.fromkeys(ids, (int(options["nodes"]), int(options["gpus-per-node"])))
        subprocess.run(["bash", "-n", script], check=True, timeout=60)
    subprocess.run(["bash", "-n", submit], check=True, timeout=60)
    shapes = {4: (1, 4), 8: (1, 8), 12: (2, 6), 32: (4, 8)}
    assert found == {run.id: shapes[run.world_size] for run in runs}


def test_a_script_stays_below_slurms_size_limit(tmp_path):
    sweep({"params.n": range(50)}).runs().write_slurm(
        tmp_path, ["x" * 100_000, "{config}", "{params}"], gpus_per_node=8
    )
    sizes = [script.stat().st_size for script in tmp_path.glob("*.sbatch")]
    assert len(sizes) == 3 and max(sizes) < 4 << 20


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("", {}, "command: no command is given"),
        ("train.py 'a", {}, "command: no closing quotation"),
        ("train.py {seed}", {}, "did you mean params.seed?"),
        ("train.py {id", {}, "write a lone brace twice"),
        (["a\0"], {}, "NUL"),
        ("t", {"launcher": "mpirun"}, "launcher: must be"),
        ("t", {"max_array_size": 0}, "max_array_size: must be at least 1"),
        ("t", {"sbatch": {"nodes": 2}}, "--nodes follows from the runs"),
        ("t", {"sbatch": {"comment": "a\necho"}}, "on one line"),
        ("t", {"sbatch": {"array": "%2"}}, "max_running limits the running tasks"),
        ("t", {"sbatch": {"gres": "nvme:1,gpu:a100:8"}}, "give their type as gpu_type"),
        ("t", {"cpus_per_process": 2, "sbatch": {"cpus-per-gpu": 2}}, "give one of the two"),
        ("t", {"gpu_type": "a100\necho"}, "gpu_type: must be a name such as a100"),
        ("t", {"gpu_type": "a100", "request_gpus": False}, "no GPUs are asked for"),
        ("t", {"max_running": 0}, "max_running: must be at least 1"),
        ("t", {"setup": "module load cuda\r\n"}, "carriage return"),
        ("t", {"sbatch": {"a b": 1}}, "must be --name or --name=value"),
    ],
)
def test_bad_slurm_options_are_refused(command, options, message, tmp_path):
    with pytest.raises(tc.ConfigError, match=re.escape(message)):
        sweep().runs().write_slurm(tmp_path / "jobs", command, gpus_per_node=8, **options)
    assert tree(tmp_path) == {}
