"""Small federations of tables, as lists of rows that a test can change before it writes them."""

import csv
import io
import shutil
from pathlib import Path

import numpy as np

from fedunlearn import api
from fedunlearn.store.tensors import Model
from fedunlearn.tables.agreement import agree
from fedunlearn.tables.columns import Columns
from fedunlearn.tables.encoding import encode, with_labels
from fedunlearn.tables.folder import read_folder
from fedunlearn.tables.survey import survey_tables

CLASSES, REGIONS = ["business", "fraud", "retail"], ["north", "south", "west"]
QUICK = {"rounds": 4, "hidden": 16, "options": {"rebuild": {"patience": 1}}}


def bank(name, size=40):
    """Return a bank's tables by name, each a list of rows with the header first."""
    rng = np.random.default_rng(list(name.encode()))
    kinds, ids = np.arange(size) % 3, [f"{name}-{number:03}" for number in range(size)]
    nodes = [["id", "label", "region", "x0", "x1", "amount"]]
    for node, kind in zip(ids, kinds, strict=True):
        x0, x1 = rng.normal([kind == 0, kind == 1], 0.5)
        amount = f"{rng.uniform(500, 5000):.1f}"
        nodes.append(
            [node, CLASSES[kind], str(rng.choice(REGIONS)), f"{x0:.2f}", f"{x1:.2f}", amount]
        )
    edges = [[ids[at], ids[(at + 3 * rng.integers(1, 4)) % size]] for at in range(size)]
    return {"nodes": nodes, "edges": [["source", "target"], *edges]}


def banks(names="abc", size=40):
    return {name: bank(name, size) for name in names}


def column(rows, name):
    return [row[rows[0].index(name)] for row in rows[1:]]


def with_column(rows, name, cells):
    """Add or replace a column. `cells` is a list, or a function of the row's number."""
    at = rows[0].index(name) if name in rows[0] else len(rows[0])
    listed = [name, *(cells if isinstance(cells, list) else map(cells, range(len(rows) - 1)))]
    return [[*row[:at], str(cell), *row[at + 1 :]] for row, cell in zip(rows, listed, strict=True)]


def with_cell(rows, number, name, cell):
    cells = column(rows, name)
    return with_column(rows, name, [*cells[:number], cell, *cells[number + 1 :]])


def text(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def write_client(folder, tables):
    """A table is rows, text or bytes, or None to leave it out. Its name may have an ending."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, content in tables.items():
        if content is not None:
            content = text(content) if isinstance(content, list) else content
            path = folder / (name if "." in name else f"{name}.csv")
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def write_federation(folder, clients):
    for name, tables in clients.items():
        write_client(folder / name, tables)
    return folder


def understand(folder, **columns):
    """Read a federation as its clients and server would. Returns the agreement and the tables."""
    tables = {
        path.name: read_folder(path, path.name, Columns(**columns)) for path in folder.iterdir()
    }
    return agree({name: survey_tables(own, 0) for name, own in sorted(tables.items())}), tables


def graph_of(tables, schema):
    return with_labels(encode(tables, tables.nodes, schema), tables.nodes, schema, 0)


def trained(folder, clients, **settings):
    federation = write_federation(folder / "banks", clients)
    return api.train(federation, folder / "store", settings=QUICK | settings)


def model_in(store):
    return Model.from_bytes(Path(store.status().model.path).read_bytes())


def files_in(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }
