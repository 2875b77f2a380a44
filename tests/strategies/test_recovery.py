from torch.testing import assert_close

from strategies.recovery import Recovery
from strategies.request import Request
from tests.replies import scripted, trained, weights


def test_no_leaver_gets_a_message_or_a_vote_even_on_a_shared_node():
    replies = {"a": trained(2), "b": trained(100), "c": trained(4)}
    federation = scripted(replies, nodes={"a": 1, "b": 1, "c": 2})
    recovery = Recovery(federation, Request("abc", leavers="b"), steps=3, rate=0.01)

    assert_close(recovery.run(weights(0), 3), weights(3))
    assert [client for client, *_ in federation.grid.asked] == ["a", "c"] * 3
