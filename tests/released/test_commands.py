"""The output, the files and the exit status of each command."""

import pytest

from released import transcript

RECORDED = transcript.recorded()


@pytest.mark.parametrize("arguments", RECORDED)
def test_a_command_does_what_it_did(arguments, tmp_path):
    assert transcript.replay(arguments, tmp_path) == RECORDED[arguments]
