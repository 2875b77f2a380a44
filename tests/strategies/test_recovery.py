import pytest
from torch.testing import assert_close

from strategies.recovery import recover
from strategies.request import Request
from tests.replies import job_of, scripted, trained, weights


@pytest.mark.parametrize("trainer", ["fedavg", "fedprox", "fedadam"])
def test_no_leaver_gets_a_message_or_a_vote_even_on_a_shared_node(trainer):
    replies = {"a": trained(2), "b": trained(100), "c": trained(4)}
    federation = scripted(replies, nodes={"a": 1, "b": 1, "c": 2})
    job = job_of(federation, trainer=trainer, options={"regen": {"recovery-rounds": 3}})

    assert_close(recover(job, Request("abc", leavers="b"), weights(0)), weights(3))
    assert [client for client, *_ in federation.grid.asked] == ["a", "c"] * 3
    assert ("proximal" in federation.grid.asked[0][2].values) == (trainer == "fedprox")
