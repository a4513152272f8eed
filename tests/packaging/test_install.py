"""What we ship installs and works outside the checkout."""

import os
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from support import CACHE, ROOT, ranks

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="builds a manylinux wheel"),
    pytest.mark.skipif(shutil.which("cargo") is None, reason="needs Rust"),
    pytest.mark.timeout(1800),
]
TARGET = CACHE / "target-dist"
LIBRARY_CRATES = ["--package=trainconf-syntax", "--package=trainconf"]


def run(*command, cwd=ROOT, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYO3"))}
    environment = inherited | {"CARGO_TARGET_DIR": str(TARGET), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    # With one setting for all, the unoptimised builds share their dependencies.
    environment |= {"CARGO_PROFILE_DEV_DEBUG": "0", "CARGO_INCREMENTAL": "0"}
    done = ranks.run(command, cwd=cwd, env=environment | variables, timeout=1500)
    assert done.returncode == 0, done.stdout[-4000:]
    return done.stdout


def forget_our_crates():
    """Files from an archive have old times, so Cargo would take an earlier build of them for current."""
    run("cargo", "clean", "--quiet", "--profile=dev", *LIBRARY_CRATES, "--package=trainconf-bindings")


def install_and_run_the_main_job(python, folder, *package, **variables):
    run(python, "-m", "venv", folder / "venv")
    scripts = folder / "venv" / "bin"
    run(scripts / "python", "-m", "pip", "install", *package, cwd=folder, **variables)
    job = shutil.copy(Path(__file__).with_name("main_job.py"), folder)
    assert run(scripts / "python", job, folder, cwd=folder, PATH=str(scripts)) == "main job done\n"


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """What scripts/test has just built for the whole suite, or else a build of its own."""
    if "TRAINCONF_DIST" in os.environ:
        folder = Path(os.environ["TRAINCONF_DIST"])
    else:
        folder = tmp_path_factory.mktemp("dist")
        run(ROOT / "scripts" / "build-dist", folder)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist}


def test_the_wheel_is_portable_and_whole(dist):
    assert "-cp310-abi3-" in dist["wheel"].name
    assert "manylinux_2_17" in dist["wheel"].name
    with zipfile.ZipFile(dist["wheel"]) as wheel:
        names = set(wheel.namelist())
    sources = [path for path in (ROOT / "python").rglob("*") if path.suffix in {".py", ".pyi", ".typed"}]
    assert {str(path.relative_to(ROOT / "python")) for path in sources} <= names
    assert any(name.endswith("/licenses/LICENSE") for name in names)
    with tarfile.open(dist["sdist"]) as sdist:
        assert not [name for name in sdist.getnames() if name.endswith((".so", ".pyc"))]


@pytest.mark.skipif(shutil.which("micromamba") is None, reason="needs micromamba, to fetch other Pythons")
@pytest.mark.parametrize("version", ["3.10", "3.15"])
def test_the_wheel_needs_no_rust(version, dist, tmp_path):
    prefix = CACHE / f"python-{version}"
    if not (prefix / "bin" / "python").exists():
        run("micromamba", "create", "--yes", "--prefix", prefix, "--channel=conda-forge", f"python={version}")
    no_rust = str(tmp_path / "venv" / "bin")
    install_and_run_the_main_job(prefix / "bin" / "python", tmp_path, dist["wheel"], PATH=no_rust)


@pytest.mark.parametrize("source", ["sdist", "git"])
def test_an_install_from_source(source, dist, tmp_path):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    package = dist["sdist"] if source == "sdist" else f"git+{ROOT.as_uri()}"
    forget_our_crates()
    # The wheel has proved the optimised build; a debug build proves as well that no source is missing.
    quick = {"MATURIN_PEP517_ARGS": "--profile=dev", "PYO3_PYTHON": sys.executable}
    install_and_run_the_main_job(sys.executable, tmp_path, package, **quick)


def test_the_crates_build_from_their_packages():
    forget_our_crates()
    # Cargo unpacks the syntax crate once for each version number, and would reuse an earlier run's.
    cargo_home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    for unpacked in cargo_home.glob("registry/src/-*/trainconf-syntax-*"):
        shutil.rmtree(unpacked)
    run("cargo", "package", *LIBRARY_CRATES, "--allow-dirty", "--locked")


def test_the_core_crates_example_runs(tmp_path):
    # With the folder, the packages and the settings of the Rust tests, there is nothing left to compile.
    target = Path(os.environ.get("CARGO_TARGET_DIR", CACHE / "target"))
    build = ["cargo", "build", "--locked", *LIBRARY_CRATES, "--example=main_job", f"--target-dir={target}"]
    done = ranks.run(build, cwd=ROOT, env=dict(os.environ), timeout=1500)
    assert done.returncode == 0, done.stdout[-4000:]
    printed = run(target / "debug" / "examples" / "main_job", tmp_path)
    assert list(tmp_path.iterdir()) == [Path(printed.strip())]
