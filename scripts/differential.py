"""Compare `trainconf.check` with real DeepSpeed releases on generated configs, and print each disagreement.

By default this covers every known release, and takes about an hour on one core.
"""

import argparse
import json
import sys
from collections.abc import Iterator

import mutations
import oracle
import releases

import trainconf


def cases(seed: str, *, parse: int, train: int, release: str | None = None) -> list[oracle.Case]:
    """Cases for `DeepSpeedConfig` alone, then cases for training, which keep to the keys of `release`."""
    parsing = mutations.Generator(seed, training=False)
    training = mutations.Generator(seed, training=True, release=release)
    drawn: list[oracle.Case] = []
    for _ in range(parse):
        drawn.append({"config": parsing.mutated(), "world_size": parsing.random.choice([1, 2, 3, 8])})
    for _ in range(train):
        drawn.append(
            {"config": training.mutated(), "world_size": training.random.choice([1, 1, 2]), "train": True}
        )
    return drawn


def _is_beyond_a_cpu_run(finding: trainconf.Finding) -> bool:
    """Errors whose failure needs a GPU or a data loader, neither of which the oracle has."""
    on_gpu = finding.rule == "offload-stage" and "stage 0" in finding.message
    on_gpu |= finding.rule == "optimizer-type" and "kernel" in finding.message
    in_loader = finding.rule == "wrong-type" and finding.path.startswith(("train_", "gradient_accumulation"))
    return on_gpu or in_loader


def _is_beyond_the_config(error: str) -> bool:
    """Failures that come from this machine, from the model, or from an old release meeting a new torch."""
    return any(
        sign in error
        for sign in ("GDS currently", "async_io", "AsyncIO", "only supports 2D", "Split is a view")
    )


def disagreements(release: str, drawn: list[oracle.Case], *, timeout: float = 550) -> Iterator[str]:
    """What DeepSpeed refuses must be an error, and what trains must not be."""
    for case, verdict in zip(drawn, oracle.ask(release, drawn, timeout=timeout), strict=True):
        report = trainconf.check(
            case["config"],
            world_size=case["world_size"],
            host="deepspeed",
            deepspeed=release,
            client_optimizer="optimizer" not in case["config"],
        )
        errors = [finding for finding in report.findings if finding.severity == "error"]
        assert report.ok == (not errors), case
        shown = f"{release}, world size {case['world_size']}: {json.dumps(case['config'])}"
        if verdict["error"] and not errors and not _is_beyond_the_config(verdict["error"]):
            yield f"missed {verdict['error']}\n    {shown}"
        elif case.get("train") and not verdict["error"]:
            for finding in errors:
                if not _is_beyond_a_cpu_run(finding):
                    yield f"false {finding.rule} at {finding.path}: {finding.message}\n    {shown}"


def main() -> int:
    """Exit 1 if there is a disagreement."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", nargs="*", help="the releases to ask (default: all)")
    parser.add_argument(
        "--parse", type=int, default=3000, metavar="N", help="configs to parse in each release"
    )
    parser.add_argument(
        "--train", type=int, default=150, metavar="N", help="configs to train in each release"
    )
    parser.add_argument("--seed", default="0", help="another seed draws other configs")
    options = parser.parse_args()
    total = 0
    for release in options.release or releases.known():
        drawn = cases(f"{options.seed}/{release}", parse=options.parse, train=options.train, release=release)
        found = list(disagreements(release, drawn, timeout=600 + 5 * options.train))
        print(*found, f"{release}: {len(found)} disagreements in {len(drawn)} configs", sep="\n", flush=True)
        total += len(found)
    return int(total > 0)


if __name__ == "__main__":
    sys.exit(main())
