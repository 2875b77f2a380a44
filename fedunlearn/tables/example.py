"""Four invented banks, for the guide."""

from pathlib import Path

import numpy as np

from fedunlearn.randomness import Dice
from fedunlearn.tables.writing import write_columns

BANKS, ACCOUNTS = ("bank-a", "bank-b", "bank-c", "bank-d"), 400
CLASSES, SHARES = np.array(["retail", "business", "mule"]), (0.6, 0.25, 0.15)
CHANNELS = ("app", "branch", "web")
# By class: the logarithm of the balance, the age in years, the payments a month, the channels.
BALANCE, AGE, PAYMENTS = np.array([[7.2, 8.0, 6.8], [8.0, 6.0, 3.0], [20, 27, 25]])
CHANNEL_SHARES = ((0.5, 0.3, 0.2), (0.2, 0.4, 0.4), (0.7, 0.05, 0.25))


def write_banks(folder: Path) -> None:
    for bank in BANKS:
        (folder / bank).mkdir()
        _write_bank(folder / bank, Dice(0, bank)("example"))


def _write_bank(folder: Path, rng: np.random.Generator) -> None:
    kinds = rng.choice(len(CLASSES), ACCOUNTS, p=SHARES)
    ids = np.array([f"{folder.name[-1].upper()}{number:04}" for number in range(ACCOUNTS)])
    ages = np.round(rng.gamma(2, AGE[kinds] / 2), 1).astype(str)
    nodes = {
        "id": ids,
        "label": np.where(rng.random(ACCOUNTS) < 0.8, CLASSES[kinds], ""),
        "holder": [f"holder-{number}@example.org" for number in rng.permutation(ACCOUNTS)],
        "channel": [rng.choice(CHANNELS, p=CHANNEL_SHARES[kind]) for kind in kinds],
        "balance": np.round(rng.lognormal(BALANCE[kinds], 0.7), 2),
        "age_years": np.where(rng.random(ACCOUNTS) < 0.95, ages, ""),
        "payments": rng.poisson(PAYMENTS[kinds]),
    }
    write_columns(folder / "nodes.csv", nodes)

    payers = np.repeat(np.arange(ACCOUNTS), 2)
    peers = [rng.choice(np.flatnonzero(kinds == kinds[payer])) for payer in payers]
    anyone = rng.integers(ACCOUNTS, size=len(payers))
    payees = np.where(rng.random(len(payers)) < 0.6, peers, anyone)
    write_columns(folder / "edges.csv", {"source": ids[payers], "target": ids[payees]})
