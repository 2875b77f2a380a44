"""Logistic regression and its scores, written apart from the product so that they can judge it."""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special, stats

from benchmarks.generated_banks import Floats
from fedunlearn.graphs.graph import Indices

BALANCED_BELOW = 0.1


def logistic_regression(x: Floats, labels: Indices, training: NDArray[np.bool_]) -> Floats:
    """Each node's log odds, with a unit penalty, and balanced weights if class 1 is rare."""
    x = (x - x[training].mean(axis=0)) / x[training].std(axis=0).clip(1e-9)
    x = np.hstack([x, np.ones((len(x), 1))])
    rows, y = x[training], labels[training]
    weights = (len(y) / 2 / np.bincount(y))[y] if y.mean() < BALANCED_BELOW else np.ones(len(y))

    def loss(w: Floats) -> tuple[float, Floats]:
        z, shrunk = rows @ w, np.append(w[:-1], 0)
        value = weights @ (np.logaddexp(0, z) - y * z) + shrunk @ shrunk / 2
        return value, rows.T @ (weights * (special.expit(z) - y)) + shrunk

    return np.asarray(x @ optimize.minimize(loss, np.zeros(x.shape[1]), jac=True).x)


def figures(labels: Indices, scores: Floats, answers: NDArray[np.bool_]) -> dict[str, float]:
    positive = labels == 1
    precision_at = [positive[scores >= score].mean() for score in scores[positive]]
    ahead = stats.mannwhitneyu(scores[positive], scores[~positive]).statistic
    return {
        "accuracy": float(np.mean(answers == positive)),
        "AUC": float(ahead / positive.sum() / (~positive).sum()),
        "AP": float(np.mean(precision_at)),
        "recall": float(answers[positive].mean()),
        "precision": float(positive[answers].sum() / max(1, answers.sum())),
    }
