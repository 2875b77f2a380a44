"""Stop a writer at every point at which it touches the disk, and look at what is left."""

import errno
import itertools
import os
import shutil
import signal
from pathlib import Path

import pytest

from fedunlearn import api, files
from fedunlearn.cli.main import main
from fedunlearn.errors import FedunlearnError
from fedunlearn.store import writer
from tests.banks import QUICK, banks, files_in, trained

MAX_SYNCS = 50
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def at_sync(monkeypatch, number, act):
    """Every change is synced just before it takes effect, and just after."""
    calls, sync = itertools.count(), files.sync

    def counted(path):
        return act() if next(calls) == number else sync(path)

    for module in (files, writer):
        monkeypatch.setattr(module, "sync", counted)


def killed(number, work):
    """Run `work` in a child that gets SIGKILL at that sync. Returns False if it got through."""
    child = os.fork()
    if child == 0:
        try:
            at_sync(pytest.MonkeyPatch(), number, lambda: os.kill(os.getpid(), signal.SIGKILL))
            work()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def disk_full(number, work):
    def refuse():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as monkeypatch:
        at_sync(monkeypatch, number, refuse)
        try:
            work()
        except (OSError, FedunlearnError):
            return True
    return False


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("original"), banks(), keep="updates")


def copy(store, folder):
    return api.Store(shutil.copytree(store.path, folder))


@pytest.mark.parametrize("stop", [killed, disk_full])
@pytest.mark.parametrize("method", ["rebuild", "recovery"])
def test_a_request_survives_a_stop_at_any_point(method, stop, original, tmp_path):
    old = original.status().model.sha256
    undisturbed = copy(original, tmp_path / "undisturbed")
    new, seen = undisturbed.forget("c", method=method).model.sha256, set()
    for number in range(MAX_SYNCS):
        store = copy(original, tmp_path / str(number))
        if not stop(number, lambda store=store: store.forget("c", method=method)):
            break
        status = store.status()
        state = status.requests[0].state if status.requests else "not recorded"
        seen.add((state, status.model.sha256))
        notes = store.predict(Path(status.federation, "a")).notes
        assert (state == "pending") == any("pending" in note for note in notes)
        if state == "not recorded":
            store.forget("c", method=method)
        elif state == "pending":
            store.resume()
        assert [request.state for request in store.status().requests] == ["done"]
        assert files_in(store.path / "models") == files_in(undisturbed.path / "models")
    assert {("not recorded", old), ("pending", old), ("done", new)} <= seen
    assert seen <= {("not recorded", old), ("pending", old), ("pending", new), ("done", new)}


@pytest.mark.parametrize("stop", [killed, disk_full])
def test_training_survives_a_stop_at_any_point(stop, original, tmp_path):
    federation, seen = original.status().federation, set()
    for number in range(MAX_SYNCS):
        path = tmp_path / str(number)
        if not stop(number, lambda path=path: api.train(federation, path, settings=QUICK)):
            break
        seen.add(api.Store(path).status().model is not None if path.exists() else None)
        store = api.train(federation, path, settings=None if path.exists() else QUICK, resume=True)
        assert store.status().model.sha256 == original.status().model.sha256
    assert seen == {None, False, True}


def test_a_second_writer_is_refused_and_a_reader_is_not(original, tmp_path, capsys):
    store = copy(original, tmp_path / "store")
    with writer.writing(store.path):
        assert main(["forget", str(store.path), "--client", "c", "--yes"]) == 1
        assert "is locked" in capsys.readouterr().err
        assert store.status().requests == []
    assert store.forget("c").clients == ["a", "b"]
