"""The tables of a year: customers of `a` and `b` are erased, `c` leaves and `d` joins."""

from tests.banks import bank, column, with_cell, with_column

ERASED, QUEUED = ["a-003", "a-010", "a-020"], ["b-000", "b-007"]


def export(name, size):
    """Two classes, of which one is rare, and amounts with a heavy tail."""
    tables = bank(name, size)
    labels = ["fraud" if at % 30 == 10 else "fine" for at in range(size)]
    amounts = [f"{10 ** (at * 7 % 50 / 8):.1f}" for at in range(size)]
    nodes = with_column(with_column(tables["nodes"], "label", labels), "amount", amounts)
    return tables | {"nodes": nodes}


def exports():
    """Spring's, and autumn's, which still hold the erased rows and the leaver."""
    return {name: export(name, 240) for name in "abc"}, {name: export(name, 300) for name in "abcd"}


def with_other_erased_data(clients):
    odd = {"label": "unicorn", "region": "atlantis", "x0": "-4e7", "amount": "9e12"}
    changed = {}
    for name, tables in clients.items():
        nodes, ids = tables["nodes"], column(tables["nodes"], "id")
        gone = [node for node in ids if node in ERASED + QUEUED or (name == "c" and node < "c-050")]
        for node in gone:
            for key, cell in odd.items():
                nodes = with_cell(nodes, ids.index(node), key, cell)
        edges = [*tables["edges"], *([node, ids[-1]] for node in gone)]
        changed[name] = {"nodes": nodes, "edges": edges}
    return changed
