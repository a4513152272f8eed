"""Run every case under older releases of the Trainer and Accelerate, and rewrite their recordings."""

import argparse
import json
import sys
from pathlib import Path

sys.path.pop(0)
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from older_hosts.cases import cases_for
from older_hosts.stacks import STACKS


def main() -> None:
    """Record the named stacks. A case that the recording already has, unchanged, is not run again."""
    parser = argparse.ArgumentParser(prog="python scripts/older_hosts", description=__doc__)
    parser.add_argument("release", nargs="*", help=f"of Transformers: {', '.join(STACKS)} (default: all)")
    parser.add_argument("--afresh", action="store_true", help="run the recorded cases too")
    options = parser.parse_args()
    for stack in [STACKS[release] for release in options.release or STACKS]:
        cases = cases_for(stack.versions)
        is_kept = stack.recording.exists() and not options.afresh
        old = map(json.loads, stack.recording.read_text().splitlines() if is_kept else [])
        verdicts = {row["name"]: row["verdict"] for row in old if cases.get(row["name"]) == row["case"]}
        if new := {name: case for name, case in cases.items() if name not in verdicts}:
            verdicts |= stack.ask(new, timeout=3000)
        rows = [{"name": name, "case": case, "verdict": verdicts[name]} for name, case in cases.items()]
        stack.recording.parent.mkdir(exist_ok=True)
        stack.recording.write_text("".join(json.dumps(row) + "\n" for row in rows))
        print(stack.transformers, f"ran {len(new)} of {len(rows)} cases", flush=True)


if __name__ == "__main__":
    main()
