"""Slow and obvious versions of what the library does fast."""

from collections import Counter
from fractions import Fraction

import numpy as np


def cells(true, pred, weights=None):
    found = Counter()
    weights = [1] * len(true) if weights is None else map(Fraction, map(float, weights))
    for t, p, weight in zip(true, pred, weights, strict=True):
        found[t, p] += weight
    return found


def matrix(true, pred, weights=None, labels=None):
    true, pred = np.ravel(true).tolist(), np.ravel(pred).tolist()
    labels = sorted({*true, *pred}) if labels is None else labels
    found = cells(true, pred, weights)
    rows = [[float(found[t, p]) for p in labels] for t in labels]
    return tuple(labels), np.array(rows).reshape(len(labels), len(labels))


def points(positive, scores, weights=None):
    """(threshold, tp, fp) at each score that has any weight, from the highest down."""
    found = cells(np.ravel(scores).tolist(), np.ravel(positive).tolist(), weights)
    tp = fp = 0
    for score in sorted({score for score, _ in found}, reverse=True):
        if found[score, True] or found[score, False]:
            tp, fp = tp + found[score, True], fp + found[score, False]
            yield score, tp, fp


def wins(positive, scores):
    """For each positive and each negative: 1 if the positive scores higher, and 0.5 for a tie."""
    ranks = np.unique(scores, return_inverse=True)[1]
    return (np.sign(ranks[positive][:, None] - ranks[~positive]) + 1) / 2


def auc(positive, scores, weights=None):
    weights = np.ones(len(scores)) if weights is None else np.asarray(weights, float)
    pairs = np.outer(weights[positive], weights[~positive])
    return (wins(positive, scores) * pairs).sum() / pairs.sum()


def delong_variance(wins):
    """Of the mean of a table of wins, or of the difference between two tables."""
    positives, negatives = wins.shape
    return wins.mean(1).var(ddof=1) / positives + wins.mean(0).var(ddof=1) / negatives


def captured(positive, scores, share):
    """Each sample's chance of being flagged if ties were broken at random."""
    above = (scores[None, :] > scores[:, None]).sum(1)
    tied = (scores[None, :] == scores[:, None]).sum(1)
    return np.clip((share * len(scores) - above) / tied, 0, 1)[positive].mean()
