"""What must be the same for a seed to give the same model."""

import hashlib
import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

from fedunlearn import __version__

PACKAGES = ("fedunlearn", "server_app", "client_app", "strategies")


def source_files() -> dict[str, Path]:
    root = Path(__file__).parents[1]
    paths = sorted(path for name in PACKAGES for path in (root / name).rglob("*.py"))
    return {str(path.relative_to(root)): path for path in paths}


@cache
def library_versions() -> dict[str, str]:
    """`code` tells two states of our source apart that have one version number."""
    import torch

    libraries = {name: version(name) for name in ("torch", "numpy", "scipy", "flwr")}
    code = hashlib.sha256(b"".join(path.read_bytes() for path in source_files().values()))
    return {
        "fedunlearn": __version__,
        **libraries,
        "code": code.hexdigest()[:16],
        "python": platform.python_version(),
        "cpu": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
    }


def platform_fingerprint() -> str:
    """For a client to send: it shows a change, without listing what the machine runs."""
    return hashlib.sha256(json.dumps(library_versions()).encode()).hexdigest()[:16]
