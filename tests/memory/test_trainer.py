"""A plan for a real model starts, by the command that was printed, and trains under the real Trainer."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.ranks import environment, free_port, run
from trainconf.cli import main

SCRIPT = Path(__file__).with_name("trainer_script.py")
SEQ_LEN = 6
FLAGS = "--use_cpu true --max_steps 3 --logging_steps 1 --learning_rate 2e-4"
QUIET = "--save_strategy no --report_to none"


def test_distilgpt2_trains_at_stage_3_on_two_nodes(distilgpt2, tmp_path, capsys):
    """tests/plan/test_plans_start.py trains the best plans on one node, in bf16."""
    nodes, choice, expected = 2, 8, (3, True, "torch.float32")
    flags = f"--model {distilgpt2} --nodes {nodes} --gpus-per-node 1 --gpu-memory 16GiB"
    flags += f" --global-batch 4 --seq-len {SEQ_LEN} --precision fp32 --choice {choice}"
    places = ["--out", str(tmp_path / "a plan"), "--script", str(SCRIPT)]
    assert main(["plan", *flags.split(), *places, "--format", "json"]) == 0
    output = json.loads(capsys.readouterr().out)

    loopback = f"launch --main_process_ip 127.0.0.1 --main_process_port {free_port()}"
    command = f"{output['written']['command'].replace('launch', loopback, 1)} {FLAGS} {QUIET}"

    def start(node):
        variables = environment(
            MODEL=distilgpt2, SEQ_LEN=str(SEQ_LEN), NODE_RANK=str(node), HF_HUB_OFFLINE="1"
        )
        return run(["sh", "-c", command], env=variables, cwd=tmp_path)

    with ThreadPoolExecutor(nodes) as pool:
        for done in pool.map(start, range(nodes)):
            assert done.returncode == 0, done.stdout[-6000:]

    planned = output["plans"][choice - 1]
    for rank in range(2):
        seen = json.loads((tmp_path / f"rank{rank}.json").read_text())
        assert (seen["stage"], seen["checkpointing"], seen["dtype"]) == expected
        for key in ("stage", "checkpointing", "micro_batch", "accumulation"):
            assert seen[key] == planned[key]
        assert (seen["world_size"], len(seen["losses"])) == (2, 3)
        assert seen["losses"][-1] < seen["losses"][0]
