"""Record every message of every task, and look in it for a node that was planted at a client."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch
from flwr.common.serde import message_to_proto
from scipy import sparse

from fedunlearn import api
from fedunlearn.catalog import HISTORIES, METHODS
from fedunlearn.cli.main import main
from fedunlearn.engines.inline import InlineGrid, run_inline
from fedunlearn.errors import InputError
from fedunlearn.steps import Parcel, Step
from fedunlearn.tasks import Task
from server_app import app
from strategies.federation import Call
from strategies.method import Method, Outcome
from tests.banks import banks, with_cell, write_client
from tests.experiments import QUICK_OPTIONS, SHORT, set_options
from tests.graphs import save_npz, small_graph
from tests.sites import Sites

ID, ROW = "canary-51q7", {"x0": "1.731913", "x1": "-1.284467", "amount": "4127.3391"}
KEEP = {
    "keep": ",".join(HISTORIES.built_in),
    "trainer": "fedavg",
    "options": QUICK_OPTIONS,
    "rounds": 10,
}


class Recording:
    def __init__(self, monkeypatch):
        self.messages, self.tasks = [], set()
        deliver, choose = InlineGrid.deliver, app.choose

        def recorded(grid, message):
            self.messages += [message, reply := deliver(grid, message)]
            return reply

        monkeypatch.setattr(InlineGrid, "deliver", recorded)
        monkeypatch.setattr(app, "choose", lambda *a: self.tasks.add(a[1]) or choose(*a))

    def has_text(self, text):
        return any(text.encode() in message_to_proto(m).SerializeToString() for m in self.messages)

    def has_numbers(self, row):
        """Side by side in any array, along its rows or its columns."""
        contents = [message.content for message in self.messages if message.has_content()]
        records = [record for content in contents for record in content.array_records.values()]
        joined = [safetensors.numpy.load(a.data) for record in records for a in record.values()]
        for array in (array for arrays in joined for array in arrays.values()):
            for flat in (array.ravel(), array.T.ravel()):
                starts = np.flatnonzero(np.isclose(flat[: len(flat) - len(row) + 1], row[0], 1e-4))
                if any(np.allclose(flat[at : at + len(row)], row, 1e-4) for at in starts):
                    return True
        return False


def planted_banks():
    """The planted node is in every member's tables, and trains."""
    clients = banks("abc", size=120)
    for name, tables in clients.items():
        for key, cell in {"id": ID, **ROW}.items():
            tables["nodes"] = with_cell(tables["nodes"], 0, key, cell)
        tables["nodes"] = [
            [*row, "train" if at else "split"] for at, row in enumerate(tables["nodes"])
        ]
        tables["edges"] = [
            [ID if e == f"{name}-000" else e for e in row] for row in tables["edges"]
        ]
    return clients


def encoded_row(store, folder):
    graph = store.graph(folder)
    return graph.x[graph.ids.index(ID), : len(ROW)].numpy()


def found(recording, encoded):
    raw = [float(ROW[key]) for key in sorted(ROW)]
    texts = [
        ID,
        *(cell[:-1] for cell in ROW.values()),
        *(f"{x:.7f}"[:-1] for row in encoded for x in row),
    ]
    return [t for t in texts if recording.has_text(t)] + [
        list(row) for row in (raw, *encoded) if recording.has_numbers(row)
    ]


def test_no_message_of_any_task_holds_a_planted_id_or_row(tmp_path, monkeypatch):
    recording, sites = Recording(monkeypatch), Sites(tmp_path, planted_banks(), monkeypatch)
    assert api.check(sites.deployment).problems == []
    trained, folder = sites.train(KEEP), sites.federation / "a"
    encoded = [encoded_row(trained, folder)]
    trained.rebind("b", sites["b"].key_file)
    for method in METHODS.built_in.keys() - {"none", "regen-eq22", "megu"}:
        store = api.Store(shutil.copytree(trained.path, tmp_path / method))
        store.plan("c", method=method)
        store.forget("c", method=method, audit=method in ("rebuild", "regen"))
        assert store.verify().passed
        encoded.append(encoded_row(store, folder))

    request = tmp_path / "request.csv"
    request.write_text(f"id\n{ID}\n")
    api.State(sites["b"].state).erase(sites.federation / "b", nodes=request)
    for method in ("scrub", "megu", "rebuild"):
        store = api.Store(shutil.copytree(trained.path, tmp_path / f"{method} of a node"))
        assert store.resume(method=method, audit=True).requests[0].subject == "1 node at b"

    store = api.train(sites.deployment, tmp_path / "by default", settings={"patience": 1})
    store.plan_update()
    store.update()
    encoded.append(encoded_row(store, folder))

    broken = planted_banks()["a"]
    broken["nodes"] += [[ID, *broken["nodes"][2][1:]]]
    broken["nodes"] = with_cell(broken["nodes"], 3, "x0", f"{ROW['x0']} kg")
    write_client(folder, broken | {"edges": [*broken["edges"], [f"{ID}x", ID]]})
    for method in ("scrub", "rebuild"):
        with pytest.raises(InputError, match=r"nodes\.csv"):
            trained.forget("c", method=method)

    graph = small_graph(300)
    features, row = graph.features.toarray(), [1.731913, 1.284467, 0.41273391]
    features[::50, :3] = row
    dataset = save_npz(tmp_path / "graph.npz", replace(graph, features=sparse.csr_array(features)))
    settings = SHORT | {"dataset": str(dataset), "audit": True, "out": str(tmp_path / "results")}
    for task in ("rehearse-experiment", "experiment"):
        run_inline(Task(settings, task))
    speed = {"dataset": dataset, "clients": 3, "rounds": 1, "out": tmp_path / "speed"}
    assert main(["bench", "speed", *set_options(speed)]) == 0
    others = {"methods": "regen-eq22", "trainer": '["fedadam", "fedprox", "fedpub"]'}
    others["out"] = str(tmp_path / "suite")
    assert main(["bench", "trainers", *set_options(settings | others)]) == 0

    assert recording.tasks == set(app.TASKS)
    assert len(recording.messages) > 300
    assert found(recording, [*encoded, row]) == []


@Step
def tell(client, order):
    features = torch.tensor(client.inputs.graph.features.toarray())
    return Parcel({"leak": {"x": features.T}}, {"ids": client.holding.source.tables("").nodes.ids})


def leak(job, request, past):
    job.federation.ask(Call(tell, request.remaining))
    return Outcome(past.model)


LEAKY = Method(run=leak, guarantee="approximate")


def test_the_search_does_find_them_in_a_method_that_leaks(tmp_path, monkeypatch):
    recording, sites = Recording(monkeypatch), Sites(tmp_path, planted_banks(), monkeypatch)
    store = sites.train()
    store.forget("c", method=f"{__name__}:LEAKY")
    row = encoded_row(store, sites.federation / "a")
    assert found(recording, [row]) == [ID, list(row)]
