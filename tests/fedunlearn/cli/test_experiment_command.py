import pytest
import torch

from fedunlearn import learning
from fedunlearn.cli.main import main
from tests.experiments import SHORT, set_options
from tests.graphs import save_npz, small_graph


@pytest.mark.parametrize("engine", ["inline", "ray"])
@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("--dataset nowhere", "unknown data set 'nowhere'"),
        ("--methods forget-it", "unknown method 'forget-it'"),
        ("--methods no.such:thing", "cannot load the method 'no.such:thing'"),
        ("--methods math:pi", "is a float, not a"),
        ("--set backbone=math:pi", "is not a"),
        ("--set backbone=fedunlearn.models.gcn:Gcn", "is not an instance"),
        ("--set leavers=11", "at most 9"),
        ("--set rounds", "KEY=VALUE"),
        ("--seeds 1 --set seeds=2", "disagree"),
        (
            '--set options={"regen":{"token":2}}',
            "unknown regen option 'token'. Did you mean 'tokens'",
        ),
        ("--dataset absent.npz", "absent.npz: no such file"),
        ("--dataset broken.npz", "broken.npz is not a whole .npz file"),
        ("--dataset tiny.npz", "12 nodes, too few for 10 clients"),
        ("--dataset unlabelled.npz", "too few labelled nodes"),
        ("--out broken.npz/results", "cannot write results to"),
        ("--set device=cuda", "finds no GPU"),
    ],
)
def test_a_mistake_gets_one_message_before_any_training(
    call, message, engine, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    (tmp_path / "broken.npz").write_text("id,label\n")
    save_npz(tmp_path / "tiny.npz", small_graph(12))
    save_npz(tmp_path / "unlabelled.npz", small_graph(100), labels=[0, 1] + [-1] * 98)

    assert main(["experiment", "--engine", engine, *call.split()]) == 2

    out, err = capsys.readouterr()
    assert message in err
    assert (out, err.count("\n"), err[:7]) == ("", 1, "error: ")
    assert not (tmp_path / "results").exists()


def test_a_clients_own_failure_ends_the_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(learning, "train", lambda *arguments, **options: 1 / 0)
    assert main(["experiment", "--out", str(tmp_path), *set_options(SHORT)]) == 1
    assert "error: client-" in capsys.readouterr().err
    assert not (tmp_path / "results.json").exists()
