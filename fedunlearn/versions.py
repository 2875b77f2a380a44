"""What must be the same for a seed to give the same model."""

import platform
from importlib.metadata import version

import torch


def library_versions() -> dict[str, str]:
    names = ("fedunlearn", "torch", "numpy", "scipy", "flwr")
    libraries = {name: version(name) for name in names}
    cpu = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    return libraries | {"python": platform.python_version(), "cpu": cpu}
