"""After an exact request for a part, nothing depends on what that part was."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.banks import column, files_in, trained, with_cell, write_client, write_federation
from tests.erasing import bank_with_words, request_file, sha256, without

FEATURES = ["region", "x0", "amount", "word 0", "word 3"]
STEPS = st.tuples(
    st.sampled_from(["nodes", "edges", "features", "client"]),
    st.sampled_from("abc"),
    st.lists(st.integers(0, 39), min_size=1, max_size=4, unique=True),
    st.sampled_from(["now", "queued", "deleted first"]),
)


def items_of(kind, name, numbers):
    tables = bank_with_words(name)
    ids = [column(tables["nodes"], "id")[n] for n in numbers]
    return {
        "nodes": ids,
        "edges": [tables["edges"][1 + n][::-1] for n in numbers],
        "features": [(node, FEATURES[n % 5]) for n, node in zip(numbers, ids, strict=True)],
    }.get(kind)


def with_other_values(tables, kind, numbers, items):
    """Outliers, and a class, a category and words that no other node has."""
    nodes, edges, words = (tables[name] for name in ("nodes", "edges", "features"))
    if kind == "edges":
        return without(tables, kind, items[:1])
    odd = {"label": "unicorn", "region": "atlantis", "x0": "-4e7", "amount": "0"}
    for n, item in zip(numbers, items, strict=True):
        node, names = (item, [*odd, "word 0"]) if kind == "nodes" else (item[0], item[1:])
        for name in names:
            if name in odd:
                nodes = with_cell(nodes, n, name, odd[name])
            else:
                words = [row for row in words if row[:2] != [node, name]] + [[node, name, 999]]
        if kind == "nodes":
            edges, words = [*edges, [node, nodes[1 + (n + 1) % 40][0]]], [*words, [node, "x", 5]]
    return {"nodes": nodes, "edges": edges, "features": words}


@settings(max_examples=8)
@given(st.lists(STEPS, min_size=1, max_size=4), st.sampled_from(["retrain", "rebuild"]))
@example(
    [
        ("features", "a", [0, 1, 2, 3], "now"),
        ("edges", "b", [5, 6], "queued"),
        ("nodes", "b", [5, 9, 10], "deleted first"),
        ("client", "a", [0], "now"),
        ("features", "c", [4, 7], "deleted first"),
    ],
    "retrain",
)
def test_a_mixed_sequence_ends_in_the_model_of_tables_that_never_had_the_data(
    tmp_path_factory, steps, method
):
    usual = {name: bank_with_words(name) for name in "abc"} | {"d": bank_with_words("d")}
    never, odd, requests = dict(usual), dict(usual), []
    for kind, name, numbers, when in steps:
        if name in never:
            requests.append((kind, name, items := items_of(kind, name, numbers), when))
            if kind == "client":
                del never[name]
            else:
                never[name] = without(never[name], kind, items)
                odd[name] = with_other_values(odd[name], kind, numbers, items)

    def serve(clients):
        folder = tmp_path_factory.mktemp("erasure")
        store = trained(folder, clients)
        before = sha256(store)
        for kind, name, items, when in requests:
            if when == "deleted first" and items:
                write_client(folder / "banks" / name, without(clients[name], kind, items))
            what = {"at": name, **request_file(folder, kind, items)} if items else {"clients": name}
            store.forget(**what, method=method, queue=when == "queued")
            write_federation(folder / "banks", clients)  # the next export has it all again
        store.resume()
        assert {request.state for request in store.status().requests} == {"done"}
        assert store.verify().replay.outcome == "same"
        return before, sha256(store)

    (before, after), (_, odd_after) = serve(usual), serve(odd)
    assert after == odd_after
    if method == "retrain":
        assert after == sha256(trained(tmp_path_factory.mktemp("never"), never))
        assert (after == before) == (never == usual)


@pytest.mark.parametrize("method", ["rebuild", "scrub", "megu"])
def test_no_file_or_log_holds_an_erased_id(method, tmp_path, capfd):
    store = trained(tmp_path, {name: bank_with_words(name) for name in "ab"})
    erased = ["a-003", "a-017"]
    for kind, items in (("nodes", erased), ("edges", [erased]), ("features", [(erased[0], "x0")])):
        how = {"at": "a", "audit": True, **request_file(tmp_path, kind, items)}
        how["method"] = method if kind == "nodes" else "retrain"
        print(store.plan(**how), store.forget(**how))
    store.report(tmp_path / "report")
    written = files_in(store.path) | files_in(tmp_path / "report")
    assert "clients/a/erasures/held.npy" in written
    everything = b"".join([*written.values(), *map(str.encode, [*written, *capfd.readouterr()])])
    for encoding in ("utf-8", "utf-16-le", "utf-32-le"):
        assert not [node for node in erased if node.encode(encoding) in everything]


def test_a_thousand_nodes_take_as_many_rounds_as_one(tmp_path):
    rounds = []
    for count in (1, 1000):
        (folder := tmp_path / str(count)).mkdir()
        clients = {name: bank_with_words(name, 1500) for name in "ab"}
        store = trained(
            folder, clients, options={"rebuild": {"go-on": False, "gradient-rounds": 3}}
        )
        ids = column(clients["a"]["nodes"], "id")[:count]
        rounds.append(store.forget(at="a", **request_file(folder, "nodes", ids)).requests[0].rounds)
    assert rounds[0] == rounds[1]
