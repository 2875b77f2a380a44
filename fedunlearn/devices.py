"""Where tensors live, and how many threads work on them."""

import os

import torch

from fedunlearn.errors import InputError


def pick_device(setting: str) -> torch.device:
    """On Ray, a process sees a GPU only if it was given a share of one."""
    if setting == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    if setting == "cuda":
        raise InputError(
            f"setting 'device' is 'cuda', but torch {torch.__version__} finds no GPU. Use "
            "device=cpu, or install a GPU build of torch; with `flwr run`, also give the "
            "clients a share with client-resources-num-gpus."
        )
    return torch.device("cpu")


def cores() -> int:
    return len(os.sched_getaffinity(0))


def fix_threads() -> None:
    """The order of a sum depends on the number of threads, and so would the model."""
    torch.set_num_threads(1)
