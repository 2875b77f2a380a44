"""Requests for parts, as files; and the tables that never had those parts, made by hand."""

from tests.banks import bank, column, text

HEADERS = {"nodes": ["id"], "edges": ["source", "target"], "features": ["id", "feature"]}


def bank_with_words(name, size=40):
    tables = bank(name, size)
    ids = column(tables["nodes"], "id")
    words = [[node, f"word {(n + k) % 7}", 1 + n % 3] for n, node in enumerate(ids) for k in (0, 2)]
    return tables | {"features": [["id", "feature", "value"], *words]}


def request_file(folder, kind, items):
    rows = [[item] if kind == "nodes" else list(item) for item in items]
    (path := folder / "request.csv").write_text(text([HEADERS[kind], *rows]))
    return {kind: path}


def without(tables, kind, items):
    nodes, edges, words = (tables.get(name) for name in HEADERS)
    if kind == "nodes":
        nodes = [row for row in nodes if row[0] not in items]
        edges = [row for row in edges if not set(row) & set(items)]
        words = words and [row for row in words if row[0] not in items]
    elif kind == "edges":
        edges = [row for row in edges if set(row) not in map(set, items)]
    else:
        header = nodes[0]
        nodes = [
            [
                "" if (row[0], name) in items else cell
                for name, cell in zip(header, row, strict=True)
            ]
            for row in nodes
        ]
        words = words and [row for row in words if tuple(row[:2]) not in items]
    return {"nodes": nodes, "edges": edges, "features": words}


def sha256(store):
    return store.status().model.sha256
