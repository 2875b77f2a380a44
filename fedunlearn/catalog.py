"""The built-in methods, trainers and backbones. A user's own load the same way."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fedunlearn.errors import InputError
from fedunlearn.options import choose


@dataclass(frozen=True)
class Catalog:
    """Short names for `module:attribute` references. Nothing is imported until it is used."""

    kind: str
    built_in: Mapping[str, str]

    def check(self, name: str) -> str:
        """Return a built-in name in its own spelling, or a reference as it is."""
        return name if ":" in name else choose(self.kind, name.lower(), self.built_in)

    def load(self, name: str) -> Any:
        try:
            return pkgutil.resolve_name(self.built_in.get(self.check(name), name))
        except (ImportError, AttributeError, ValueError) as error:
            remedy = "Write it as module:attribute, with the module installed or on PYTHONPATH."
            remedy = "Check its spelling." if isinstance(error, AttributeError) else remedy
            raise InputError(f"cannot load the {self.kind} '{name}': {error}. {remedy}") from None


METHODS = Catalog(
    "method",
    {
        "none": "strategies.methods.controls:NONE",
        "retrain": "strategies.methods.retrain:RETRAIN",
        "retrain-early": "strategies.methods.retrain:RETRAIN_EARLY",
        "rebuild": "strategies.methods.rebuild:REBUILD",
        "recovery": "strategies.methods.controls:RECOVERY",
        "regen": "strategies.methods.regen:REGEN",
        "regen-dp": "strategies.methods.regen_dp:REGEN_DP",
        "regen-eq22": "strategies.methods.regen_dp:REGEN_EQ22",
        "regen-degree": "strategies.methods.regen:REGEN_DEGREE",
        "regen-no-policy": "strategies.methods.regen:REGEN_NO_POLICY",
        "regen-no-prompt": "strategies.methods.regen:REGEN_NO_PROMPT",
        "pga": "strategies.methods.pga:PGA",
        "sga-random": "strategies.methods.sga:SGA_RANDOM",
        "sga-degree": "strategies.methods.sga:SGA_DEGREE",
        "ewc-sga": "strategies.methods.sga:EWC_SGA",
        "noisy-gd": "strategies.methods.noisy_gd:NOISY_GD",
        "ulkd": "strategies.methods.ulkd:ULKD",
        "federaser": "strategies.methods.federaser:FEDERASER",
        "fedosd": "strategies.methods.fedosd:FEDOSD",
        "not": "strategies.methods.negation:NOT",
        "scrub": "strategies.methods.scrub:SCRUB",
        "megu": "strategies.methods.megu:MEGU",
    },
)
HISTORIES = Catalog(
    "history",
    {
        "sampler": "strategies.history:Sampler",
        "updates": "strategies.history:UpdateSums",
        "last-models": "strategies.methods.pga:LastModels",
        "update-lengths": "strategies.methods.federaser:UpdateLengths",
    },
)
TRAINERS = Catalog(
    "trainer",
    {
        "fedavg": "strategies.fedavg:FedAvg",
        "fedadam": "strategies.fedadam:FedAdam",
        "fedprox": "strategies.fedprox:FedProx",
        "fedpub": "strategies.fedpub:FedPub",
    },
)
BACKBONES = Catalog(
    "backbone",
    {
        "gcn": "fedunlearn.models.gcn:GCN",
        "gcn-skip": "fedunlearn.models.gcn_skip:GCN_SKIP",
        "sage": "fedunlearn.models.sage:SAGE",
        "gat": "fedunlearn.models.gat:GAT",
        "sgc": "fedunlearn.models.sgc:SGC",
    },
)
