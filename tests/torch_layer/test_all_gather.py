import json
from pathlib import Path

import pytest
import torch
from torch_layer.gather_ranks import CASES

from support.ranks import launch
from trainconf.compat.compvis import all_gather_my
from trainconf.torch import all_gather


@pytest.fixture(scope="module", params=[2, 3], ids="{} ranks".format)
def outcomes(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gather")
    launch(Path(__file__).with_name("gather_ranks.py"), folder, ranks=request.param)
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(request.param)]


@pytest.mark.parametrize("case", [case.__name__ for case in CASES])
def test_on_every_rank(outcomes, case):
    for outcome in outcomes:
        assert outcome[case] == "ok", outcome[case]


@pytest.mark.parametrize("gather", [all_gather, all_gather_my])
def test_is_a_quiet_identity_without_a_process_group(gather, capsys):
    tensor = torch.tensor(1.5, requires_grad=True)
    assert gather(tensor) is tensor
    assert capsys.readouterr() == ("", "")


def test_refuses_a_list_without_a_process_group_too():
    with pytest.raises(TypeError, match="list"):
        all_gather([1.0])
