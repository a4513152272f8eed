"""Time and memory at one, ten and a hundred times the usual size. Each group's times should rise alike."""

import subprocess
import sys

import pytest

import trainconf as tc
from trainconf._core import check as core
from trainconf._core import dumps

USUAL_KEYS = 50
OPTIONS = core.Options(world_size=8, deepspeed="0.20.3")


def workload(name, keys, folder):
    """A call, and the number that it must return. Each key is also one finding and one edit."""
    names = [f"unknown_setting_{at}" for at in range(keys)]
    config = {"train_batch_size": 8, "zero_optimization": dict.fromkeys(names, 1.5)}
    resident = tc.Config(config)
    files = {format: tc.save(config, folder, format=format) for format in ["json", "yaml"]}
    twice = folder / "twice.json"
    twice.write_text("{" + ", ".join(f'"_{key}": 1, "_{key}": 1' for key in names) + "}")

    def size(result):
        return len(result["zero_optimization"])

    return {
        "load JSON": (lambda: size(tc.load(files["json"])), keys),
        "load YAML": (lambda: size(tc.load(files["yaml"])), keys),
        "merge dicts": (lambda: size(tc.merge(config, config)), keys),
        "merge Configs": (lambda: size(resident.merge(resident)), keys),
        "fingerprint": (lambda: len(tc.fingerprint(config)), 32),
        "write": (lambda: dumps(resident, "json").count("unknown"), keys),
        "edit": (lambda: len(core.fix_file(files["json"], OPTIONS, True, False)[1]), keys),
        "check a dict": (lambda: sum(f.severity == "error" for f in tc.check(config).findings), keys),
        "check and print a file": (lambda: str(tc.check(files["json"])).count("[unknown-key]"), keys),
        "fix a file": (lambda: core.fix_file(twice, OPTIONS, True, False)[0][0][2].count("unknown"), keys),
    }[name]


JOBS = ["load JSON", "load YAML", "merge dicts", "merge Configs", "fingerprint", "write", "edit"]
JOBS += ["check a dict", "check and print a file", "fix a file"]


def peak_growth_kib(job, keys, folder):
    done = subprocess.run([sys.executable, __file__, job, str(keys), folder], capture_output=True, check=True)
    return int(done.stdout)


@pytest.mark.parametrize("times", [1, 10, 100])
@pytest.mark.parametrize("job", JOBS)
def test_growth(benchmark, job, times, tmp_path):
    call, expected = workload(job, USUAL_KEYS * times, tmp_path)
    benchmark.group = f"growth: {job}"
    if sys.platform == "linux":
        benchmark.extra_info["peak_growth_kib"] = peak_growth_kib(job, USUAL_KEYS * times, tmp_path)
    assert benchmark(call) == expected


if __name__ == "__main__":
    import re
    from pathlib import Path

    def peak_kib():
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    # A first small run loads the schema, so that only what grows with the config is counted.
    workload(sys.argv[1], 1, Path(sys.argv[3]))[0]()
    before = peak_kib()
    workload(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))[0]()
    print(peak_kib() - before)
