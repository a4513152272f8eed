"""What holds for all tests: their order, and that a busy machine fails no property test."""

from pathlib import Path

from hypothesis import HealthCheck, settings

settings.register_profile(
    "steady", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("steady")

# A worker takes a whole file at a time. If these came last, the other worker would stand idle meanwhile.
LONG_FILES = [
    "packaging/test_install.py",
    "memory/test_trainer.py",
    "memory/test_states.py",
    "hosts/test_hosts.py",
    "sweep/test_slurm_cluster.py",
    "check/test_differential.py",
    "plan/test_plans_start.py",
    "check/test_errors_are_real.py",
    "sweep/test_slurm_options.py",
    "hosts/test_older_hosts.py",
    "memory/test_accelerate.py",
    "memory/test_activations.py",
    "launch/test_one_launch.py",
    "sweep/test_sweep_engines.py",
    "builder/test_training.py",
    "builder/test_accelerate.py",
    "effective/test_run_id.py",
    "plan/test_measure_gpu.py",
    "test_main_job.py",
    "test_docs.py",
]


def pytest_collection_modifyitems(items):
    turns = {Path(__file__).parent / name: turn for turn, name in enumerate(LONG_FILES)}
    items.sort(key=lambda item: turns.get(item.path, len(turns)))
