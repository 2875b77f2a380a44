from pathlib import Path

from fedunlearn.bench.imports import files_behind

FILES = {
    "own_method.py": """
import json, numpy, own_kit.deep.one
from strategies.method import Method
try:
    from .own_util import K
except ImportError:
    from own_util import K
if __name__ == "__main__":
    from own_plots import draw
    import not_installed
""",
    "own_util.py": "K = 1",
    "own_plots.py": "raise SystemExit('this is not to be run')",
    "own_kit/__init__.py": "raise SystemExit('nor this')",
    "own_kit/deep/one.py": "from .. import two",
    "own_kit/two.py": "",
}


def test_a_users_own_files_are_found_and_none_is_run(tmp_path, monkeypatch):
    for name, source in (FILES | {"own_kit/unused.py": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert set(map(Path, files_behind("own_method"))) == {tmp_path / name for name in FILES}
