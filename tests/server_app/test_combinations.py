"""Every method with every trainer and backbone: it works, or is refused at the start."""

import json

import pytest

from fedunlearn import api
from fedunlearn.catalog import BACKBONES, METHODS, TRAINERS
from fedunlearn.cli.main import main
from fedunlearn.errors import InputError
from fedunlearn.results.files import Results
from tests.experiments import QUICK_OPTIONS, SHORT, set_options

REFUSED = {
    "fedadam": {"pga", "ulkd", "federaser"},
    "sage": {"rebuild"},
    "gat": {"rebuild"},
}


@pytest.fixture
def run(small_npz, tmp_path, monkeypatch):
    """Without the plots, which take longer than the methods."""
    rows = {}
    monkeypatch.setattr(
        Results, "save", lambda own: rows.update({r["method"]: r for r in own.rows})
    )

    def run(methods, options=QUICK_OPTIONS, **settings):
        settings = SHORT | {"dataset": small_npz, "clients": 3, "leavers": 1} | settings
        settings |= {"methods": ",".join(methods), "options": json.dumps(options), "out": tmp_path}
        return main(["experiment", *set_options(settings)]), dict(rows)

    return run


@pytest.mark.parametrize("backbone", BACKBONES.built_in)
@pytest.mark.parametrize("trainer", TRAINERS.built_in)
def test_it_works_or_is_refused_with_the_reason(trainer, backbone, run, capsys):
    refused = REFUSED.get(trainer, set()) | REFUSED.get(backbone, set()) | {"megu"}
    for name in refused:
        assert run([name], {}, trainer=trainer, backbone=backbone) == (2, {})
        assert f"'{name}'" in capsys.readouterr().err

    names = [name for name in METHODS.built_in if name not in refused]
    options = {name: own for name, own in QUICK_OPTIONS.items() if name not in refused}
    status, rows = run(names, options, trainer=trainer, backbone=backbone, partition="dirichlet")
    assert (status, list(rows)) == (0, names)
    models = [row["model_sha256"] for row in rows.values()]
    for control in ("none", "recovery"):
        assert models.count(rows[control]["model_sha256"]) == 1


@pytest.mark.parametrize("backbone", BACKBONES.built_in)
@pytest.mark.parametrize("asked", ["nodes", "edges", "features"])
def test_a_part_is_served_by_the_methods_that_say_so(asked, backbone, run, capsys):
    trainer = "fedpub" if backbone == "sgc" else "fedadam"
    settings = {"request": asked, "backbone": backbone, "trainer": trainer, "audit": True}
    for name in ["regen", "not"] + ["scrub"] * (asked != "nodes"):
        assert run([name], {}, **settings) == (2, {})
        assert f"and not {asked}" in capsys.readouterr().err
    names = ["none", "retrain", "recovery", "megu"] + ["scrub"] * (asked == "nodes")
    status, rows = run(names, {n: QUICK_OPTIONS[n] for n in ("scrub", "megu")}, **settings)
    assert (status, len({row["model_sha256"] for row in rows.values()})) == (0, len(names))


def test_each_ablation_is_regen_less_that_one_part(run):
    def models(**options):
        names = ["regen", "regen-no-policy", "regen-no-prompt", "regen-degree"]
        _, rows = run(names, {"regen": {"sampler-rounds": 2, "hops": 0} | options})
        assert [name for name in names if rows[name]["prepare_seconds"]] == names[::2]
        return [rows[name]["model_sha256"] for name in names]

    _, no_policy, no_prompt, degree = usual = models()
    assert len(set(usual)) == 4
    assert models(**{"prompt-epochs": 0})[0] == no_prompt
    assert models(**{"sampler-rounds": 0})[1::2] == [no_policy, degree]


def test_equation_22_has_the_printed_noise_and_claims_no_guarantee(run, capsys):
    _, rows = run(["regen-eq22"], **{"dp-epsilon": 0.5})
    assert rows["regen-eq22"]["noise_std"] == pytest.approx(9.69, abs=0.01)
    assert (rows["regen-eq22"]["guarantee"], "dp" in rows["regen-eq22"]) == (None, False)
    assert "no privacy guarantee" in capsys.readouterr().out


def test_equation_22s_budget_reaches_the_model(run):
    def model(epsilon):
        return run(["regen-eq22"], **{"dp-epsilon": epsilon})[1]["regen-eq22"]["model_sha256"]

    assert model(0.5) != model(1)


def test_fedpub_scores_each_client_with_its_own_model_and_is_audited(run):
    settings = {"partition": "dirichlet", "rounds": 15, "clients": 5, "audit": True}
    _, rows = run(
        ["none", "retrain", "recovery"],
        {"regen": {"recovery-rounds": 0}},
        trainer="fedpub",
        **settings,
    )
    assert rows["none"]["accuracy"] != rows["recovery"]["accuracy"]  # that of the mean model
    assert all(row["verdict"] for row in rows.values())


def test_a_store_refuses_personal_models(memorising, tmp_path):
    folder = memorising.path.parent / "tables"
    with pytest.raises(InputError, match="a store holds one"):
        api.train(folder, tmp_path / "store", settings={"trainer": "fedpub"})
