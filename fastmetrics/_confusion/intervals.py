"""The intervals of a matrix that have a formula, for independent samples."""

from .._core.metric import Confidence
from .._errors import InputError
from .._estimate import Estimate, refuse_weights, wald, wilson
from .._inputs.labels import Label
from .formulas import PROPORTIONS, SYNONYMS, KappaWeights, kappa_variance
from .result import Confusion


def check_counts(cm: Confusion, how: Confidence) -> None:
    """Refuse cells that do not say how many samples they hold."""
    if cm._basis == "rescaled":
        raise InputError("Intervals need counts, and this matrix holds shares or rescaled ones.")
    if cm._basis == "weights":
        refuse_weights(how.weights_are_counts, not (cm._cells.masses % 1).any())


def of_kappa(
    weights: KappaWeights, cm: Confusion, label: Label | None, how: Confidence
) -> Estimate:
    """That of Fleiss, Cohen and Everitt."""
    check_counts(cm, how)
    value = cm.kappa(weights)
    return wald(value, kappa_variance(cm._cells, value, weights), how.level, (-1, 1))


def of_share(name: str, cm: Confusion, label: Label | None, how: Confidence) -> Estimate:
    """Wilson's, for the accuracy, the error rate, or a proportion of one class."""
    check_counts(cm, how)
    if label is None:
        getattr(cm, name)()  # warns if undefined
        cells = cm._counts.tp if name == "accuracy" else cm._counts.fn
        return wilson(int(cells.sum()), int(cm._total), how.level)
    successes, trials = PROPORTIONS[SYNONYMS.get(name, name)](cm._counts_of(label))
    return wilson(int(successes), int(trials), how.level)
