import io

import pytest

from fedunlearn import console
from fedunlearn.console import Console


def shown(*, terminal, may_stop=False):
    own = Console(err=io.StringIO(), terminal=terminal, stage="seed 0")
    with own.progress(range(2, 4), "training", may_stop=may_stop) as rounds:
        assert list(rounds) == [2, 3]
    return own.err.getvalue()


def test_only_a_terminal_gets_a_bar():
    assert "\rseed 0: training:  33%" in shown(terminal=True)
    assert shown(terminal=False) == ""


@pytest.mark.parametrize(("may_stop", "total"), [(False, " of 3"), (True, "")])
def test_a_log_gets_a_line_for_a_slow_round(may_stop, total, monkeypatch):
    monkeypatch.setattr(console, "LOG_EVERY_SECONDS", 0)
    lines = shown(terminal=False, may_stop=may_stop).splitlines()
    assert lines == [f"seed 0: training: round {number}{total}" for number in (2, 3)]
