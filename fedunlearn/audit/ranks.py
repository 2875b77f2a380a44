"""A trial as sums that add up across clients: the stratified rank test of van Elteren (1960)."""

import math
from collections.abc import Iterable

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt
from scipy.special import ndtri

from fedunlearn.audit.figures import BIN_EDGES, MIN_ITEMS
from fedunlearn.audit.trials import Scores, Trial
from fedunlearn.records import Record


class RankSums(Record):
    """Each list has an entry for each model, or is empty where the items are too few.

    Attributes:
        pairs: of an item that was trained on and a held-out one of its stratum, weighted.
        lead: those that the first one wins, less half of all.
        variance: of `lead`, if the two groups differ only by chance.
    """

    trained_on: NonNegativeInt
    held_out: NonNegativeInt
    pairs: NonNegativeFloat = 0.0
    lead: list[float] = []
    variance: list[NonNegativeFloat] = []
    histograms: list[tuple[list[NonNegativeInt], list[NonNegativeInt]]] = []

    def auc(self, model: int) -> float:
        return 0.5 + self.lead[model] / self.pairs

    def standard_error(self, model: int) -> float:
        return math.sqrt(self.variance[model]) / self.pairs

    @classmethod
    def of(cls, trial: Trial, *, with_histograms: bool) -> "RankSums":
        """The first model is the reference. Each other one's scores count less the reference's."""
        first = trial.trained_on
        counts = {"trained_on": int(first.sum()), "held_out": int((~first).sum())}
        too_few = cls.model_validate(counts)
        if min(counts.values()) < MIN_ITEMS:
            return too_few
        scores = _normal_scores(trial.scores)
        scores[1:] -= scores[0]
        pairs, lead, variance = 0.0, np.zeros(len(scores)), np.zeros(len(scores))
        for stratum in np.unique(trial.strata):
            inside = trial.strata == stratum
            size, ours = int(inside.sum()), int(first[inside].sum())
            if 0 < ours < size:
                # Ranks about their middle, with the weight 1 / (size + 1) of the stratum.
                ranks = _relative_ranks(scores[:, inside]) - 0.5
                pairs += ours * (size - ours) / (size + 1)
                lead += ranks[:, first[inside]].sum(axis=1)
                variance += ours * (size - ours) / (size * (size - 1)) * np.square(ranks).sum(1)
        if not pairs:
            return too_few
        histograms = [(_bins(own[first]), _bins(own[~first])) for own in scores if with_histograms]
        sums = {"pairs": pairs, "lead": lead.tolist(), "variance": variance.tolist()}
        return cls.model_validate(counts | sums | {"histograms": histograms})

    @classmethod
    def total(cls, clients: Iterable["RankSums"]) -> "RankSums":
        """If any client had items enough, only those that had are counted."""
        everyone = [sums.model_dump() for sums in clients]
        tested = [sums for sums in everyone if sums["pairs"]] or everyone
        return cls(
            **{k: np.sum([sums[k] for sums in tested], 0).tolist() for k in cls.model_fields}
        )


def _relative_ranks(scores: Scores) -> Scores:
    from scipy.stats import rankdata  # half a second, which only an audit should wait for

    ranks: Scores = rankdata(scores, axis=1) / (scores.shape[1] + 1)
    return ranks


def _normal_scores(scores: Scores) -> Scores:
    """Only a model's order of the items counts: not how sure it is of all, and no outlier."""
    normal: Scores = ndtri(_relative_ranks(scores))
    return normal


def _bins(scores: Scores) -> list[int]:
    counts = np.bincount(np.digitize(scores, BIN_EDGES), minlength=len(BIN_EDGES) + 1)
    return list(map(int, counts))
