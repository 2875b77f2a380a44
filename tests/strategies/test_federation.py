import math

import pytest
from flwr.app import Error

from client_app.app import app
from fedunlearn import training_steps, wire
from fedunlearn.engines.inline import InlineGrid
from fedunlearn.errors import DivergedError, FedunlearnError, InputError
from fedunlearn.steps import Parcel
from strategies.federation import Call
from strategies.seating import seat_clients
from tests.replies import scripted, trained, weights

CALL = Call(
    training_steps.train, ["c", "a", "b"], Parcel({"model": weights(0, 0)}, {"validate": False})
)
FINE = {client: trained(1, 2) for client in "abc"}


def test_replies_come_in_the_order_of_names():
    federation = scripted(FINE, nodes={"a": 2, "b": 1, "c": 2})
    assert list(federation.ask(CALL)) == ["a", "b", "c"]


def test_a_node_gets_one_message_for_all_its_clients():
    messages = scripted(FINE, nodes={"a": 2, "b": 1, "c": 2}).address(CALL)
    served = {m.metadata.dst_node_id: wire.unpack_header(m.content).clients for m in messages}
    assert served == {2: ["a", "c"], 1: ["b"]}


@pytest.mark.parametrize("nodes", [{"a": 1, "b": 2, "c": 3}, {"a": 1, "b": 1, "c": 1}])
def test_costs_count_each_client_however_they_are_seated(nodes):
    federation = scripted(FINE, nodes=nodes)
    federation.ask(CALL)  # before the meter starts
    with federation.meter() as cost:
        federation.ask(CALL)
        federation.ask(CALL)
    down, up = 8 + len('{"validate": false}'), 8 + len('{"examples": 1}')
    assert (cost.rounds, cost.bytes) == (2, 2 * 3 * (down + up))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ({"a": 1, "b": 2, "c": 3}, "no reply from b within"),
        (dict.fromkeys("abc", 1), "^b, round 0"),
    ],
)
def test_a_silent_client_is_named(nodes, message):
    with pytest.raises(FedunlearnError, match=message):
        scripted(FINE | {"b": None}, nodes=nodes).ask(CALL)


def test_an_error_keeps_its_kind_across_the_wire():
    with pytest.raises(InputError, match=r"^bad file$"):
        scripted(FINE | {"b": wire.pack_error(InputError("bad file"))}).ask(CALL)


def test_one_of_flowers_errors_names_the_client():
    with pytest.raises(FedunlearnError, match="b failed: actor died"):
        scripted(FINE | {"b": Error(2, "actor died")}).ask(CALL)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_weights_that_are_not_finite_are_refused(bad):
    with pytest.raises(DivergedError, match="c, round 0"):
        scripted(FINE | {"c": trained(1, bad)}).ask(CALL)


class SlowGrid(InlineGrid):
    """Lists one more node each time it is asked, the last first, up to `most`."""

    listed, most = 0, 3

    def get_node_ids(self):
        self.listed = min(self.listed + 1, self.most)
        return super().get_node_ids()[::-1][: self.listed]


def test_seating_waits_for_all_nodes_and_follows_their_places():
    seats = seat_clients(SlowGrid(app, {}, nodes=3), list("abcd"), timeout=5)
    assert seats.nodes == {"a": 100, "b": 101, "c": 102, "d": 100}


def test_seating_gives_up_on_a_node_that_never_comes():
    with pytest.raises(FedunlearnError, match="only 3 nodes answered"):
        seat_clients(SlowGrid(app, {}, nodes=4), list("abcd"), timeout=0.5)
