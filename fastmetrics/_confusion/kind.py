"""The confusion matrix as a kind of result: its metrics in a report's order, and its file."""

import functools
from collections.abc import Callable
from dataclasses import replace
from operator import methodcaller, truediv

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import check_choice
from .._inputs.labels import as_label, declared_labels, sort_key
from .._inputs.skipped import Skipped, counted
from .._plain import Json
from .._render.tables import MAX_MATRIX_CLASSES
from .._results.archive import Put, Reader, expect, narrowed
from .._results.arguments import family
from .._results.kind import Extras, Kind, Saving
from .._results.methods import DICE, SIGNED, Recipe
from .._results.metric import Metric, Scope
from . import formulas, intervals, view
from .base import as_chosen
from .cells import Legend, SparseMatrix, background_of
from .formulas import OVERALL, PROPORTIONS, SYNONYMS, Counts, KappaWeights, Proportion
from .groups import read_groups
from .result import Confusion, as_reported, confusion_of

SHOWN_CONFUSIONS = 20

_MARGINS = "prevalence", "selection_rate"
_AVERAGED = (*SYNONYMS, *(name for name in PROPORTIONS if name not in _MARGINS), "f1")
_LISTED_INTERVALS = ("users_accuracy", "producers_accuracy", "precision", "recall", "specificity")
_CLASS_TITLES = {
    "users_accuracy": "User's",
    "producers_accuracy": "Producer's",
    "specificity": "Specificity",
    "f1": "F1",
    "iou": "IoU",
}
DISAGREEMENT_TITLES = {
    "quantity": "Quantity disagreement",
    "allocation": "Allocation disagreement",
    "exchange": "",
    "shift": "",
}
_ERRORS = "error_rate", "false_positive_rate", "fp", "fn", *DISAGREEMENT_TITLES
_MEANS = "macro", "micro", "weighted"


_AGREEMENT = Recipe("effective_wilson", lambda support, *_: support.of_agreement(), SIGNED)
SHARE_OF_ALL = Recipe("wilson", lambda support, *_: support.of_all())
_BY_CHANCE = Recipe("effective_wilson", lambda support, _, values: support.of_chance(values))


def _overall(
    name: str, title: str, recipe: Recipe, value: Callable[[Confusion], float] | None = None
) -> Metric[Confusion]:
    value = value or methodcaller(name)
    return Metric(
        name,
        value,
        title,
        recipe=recipe,
        column=lambda many, _: OVERALL[name](many),
        lower_is_better=name in _ERRORS,
    )


def _with_binomial_error(metric: Metric[Confusion], *, listed: bool) -> Metric[Confusion]:
    return replace(
        metric,
        formula=functools.partial(intervals.of_share, metric.name),
        formula_column=functools.partial(intervals.of_shares, metric.name),
        lists_formula=listed,
    )


def _disagreement(part: str, title: str) -> Metric[Confusion]:
    recipe = Recipe("bias_widened", lambda support, *_: support.of_disagreement(part))
    return _overall(part, title, recipe, lambda cm: getattr(cm.disagreement(), part))


def _formula(name: str) -> Proportion:
    return formulas.f_measure(1) if name == "f1" else PROPORTIONS[SYNONYMS.get(name, name)]


def _of_average(mean: str, formula: Proportion, overlap: int = 1) -> Recipe:
    return Recipe(
        "effective_wilson" if mean == "micro" else "mean_of_shares",
        lambda support, *_: support.of_average(mean, formula, overlap),
    )


def _average(
    mean: str, name: str, formula: Proportion | None = None, **arguments: float
) -> Metric[Confusion]:
    formula = formula or _formula(name)
    # An error is one class's miss and another's false alarm, and F1 counts each hit twice.
    overlap = 2 if name in ("f1", "iou") else 1
    return Metric(
        f"{mean}.{name}",
        methodcaller(name, average=mean, **arguments),
        scope=Scope.AVERAGE,
        recipe=_of_average(mean, formula, overlap),
        column=lambda many, _: formulas.average(many, mean, *formula(many.counts)),
        lower_is_better=name in _ERRORS,
    )


def _fbeta(*, beta: float) -> Metric[Confusion]:
    share = formulas.f_share(formulas.check_beta(beta))
    return Metric(
        "fbeta",
        lambda cm: cm.fbeta(beta=beta).tolist(),
        scope=Scope.CLASS,
        recipe=Recipe("effective_wilson", lambda support, x, _: support.of_classes(share, x)),
        column=lambda many, label: many.of_class(label, lambda c: truediv(*share(c))),
    )


def _average_fbeta(mean: str, *, beta: float) -> Metric[Confusion]:
    return _average(mean, "fbeta", formulas.f_share(formulas.check_beta(beta)), beta=beta)


def _by_class(name: str) -> Metric[Confusion]:
    share = _formula("iou" if name == "f1" else name)
    recipe = Recipe("wilson", lambda support, labels, _: support.of_classes(share, labels))
    metric: Metric[Confusion] = Metric(
        name,
        lambda cm: getattr(cm, name)().tolist(),
        _CLASS_TITLES.get(name, ""),
        Scope.CLASS,
        recipe,
        column=lambda many, label: many.of_class(label, lambda c: truediv(*_formula(name)(c))),
        lower_is_better=name in _ERRORS,
    )
    if name == "f1":
        return replace(metric, recipe=recipe._replace(scale=DICE))
    return _with_binomial_error(metric, listed=name in _LISTED_INTERVALS)


def _tally(name: str, *parts: str) -> Metric[Confusion]:
    def total(counts: Counts) -> Array:
        return np.asarray(sum(getattr(counts, part) for part in parts))

    def masses(cm: Confusion) -> list[float]:
        return list(map(int if cm._masses.dtype.kind == "i" else float, total(cm._counts)))

    return Metric(
        name,
        masses,
        scope=Scope.CLASS,
        recipe=Recipe("wilson", lambda support, *_: support.of_tallies(), is_tally=True),
        is_listed=lambda _: False,
        column=lambda many, x: many.of_class(x, total),
        lower_is_better=name in _ERRORS,
    )


def _kappa_by_distance(weights: KappaWeights, power: int) -> Metric[Confusion]:
    return Metric(
        f"kappa_{weights}",
        methodcaller("kappa", weights),
        f"Kappa, {weights} weights",
        recipe=_AGREEMENT,
        formula=functools.partial(intervals.of_kappa, weights),
        column=lambda many, _: many.weighted_kappa(power),
    )


_WEIGHTED_KAPPAS: dict[KappaWeights, Metric[Confusion]] = {
    "linear": _kappa_by_distance("linear", 1),
    "quadratic": _kappa_by_distance("quadratic", 2),
}


def _weighted_kappa(weights: KappaWeights) -> Metric[Confusion]:
    check_choice("weights", weights, _WEIGHTED_KAPPAS)
    return _WEIGHTED_KAPPAS[weights]


METRICS: tuple[Metric[Confusion], ...] = (
    _with_binomial_error(_overall("accuracy", "Overall accuracy", SHARE_OF_ALL), listed=True),
    _with_binomial_error(_overall("error_rate", "Error rate", SHARE_OF_ALL), listed=False),
    _overall("expected_accuracy", "Chance agreement (Pe)", _BY_CHANCE),
    replace(
        _overall("kappa", "Kappa", _AGREEMENT),
        formula=functools.partial(intervals.of_kappa, None),
        formula_column=intervals.of_kappas,
        with_arguments=_weighted_kappa,
    ),
    _overall("mcc", "MCC", _AGREEMENT),
    _overall("balanced_accuracy", "Balanced accuracy", _of_average("balanced", _formula("recall"))),
    *(_disagreement(part, title) for part, title in DISAGREEMENT_TITLES.items()),
    *(_average(mean, name) for mean in _MEANS for name in _AVERAGED),
    *map(_by_class, (*_AVERAGED, "prevalence")),
    *(_tally(name, name) for name in Counts._fields),
    _tally("support", "tp", "fn"),
    _tally("predicted", "tp", "fp"),
)
ON_REQUEST: tuple[Metric[Confusion], ...] = (
    *_WEIGHTED_KAPPAS.values(),
    _by_class("selection_rate"),
    family(_fbeta, "beta=2"),
    *(family(functools.partial(_average_fbeta, mean), "beta=2") for mean in _MEANS),
)


def _head(cm: Confusion) -> Json:
    is_shown = len(cm.labels) <= MAX_MATRIX_CLASSES
    head: Json = {"labels": cm.labels, "rows": "true", "matrix": cm.matrix if is_shown else None}
    if cm._absent is not None:
        head["absent_classes"] = cm._absent
    background = sorted(cm._legend.background, key=sort_key)
    return head | ({"background": background} if background else {})


def _bulk(cm: Confusion, brief: bool) -> Json:
    """A matrix that is too large to show, or else the row, column and mass of its worst cells."""
    cm = as_reported(cm)
    if len(cm.labels) <= MAX_MATRIX_CLASSES:
        return {}
    if not brief:
        is_listed = len(cm.labels) <= view.MAX_LISTED_CLASSES
        return {"matrix": cm._cells.dense().tolist() if is_listed else None}
    _, true, pred, masses = cm._cells
    errors = np.flatnonzero(true != pred)
    largest = errors[np.argsort(-masses[errors], kind="stable")[:SHOWN_CONFUSIONS]]
    return {"confusions": [(true.item(i), pred.item(i), masses.item(i)) for i in largest]}


def _write(result: Confusion, put: Put) -> Json:
    """What a saved file holds: the legend, and the cells that are not 0."""
    legend, (_, rows, columns, masses) = result._legend, result._cells
    return {
        "labels": legend.labels,
        "declared": legend.declared,
        "ambiguous_order": legend.ambiguous,
        "sole_truth": legend.sole_truth,
        "ignored": sorted(legend.ignored, key=str),
        "background": sorted(legend.background, key=sort_key),
        "names": list(legend.names.items()),
        "chosen": result._is_chosen,
        "basis": result._basis,
        "cells": [put(narrowed(rows)), put(narrowed(columns)), put(masses)],
    }


def _read(state: Json, skipped: Skipped, reader: Reader) -> Confusion:
    """The reverse of `_write`."""
    labels, basis = declared_labels(state["labels"]), state["basis"]
    expect(basis in ("counts", "weights", "rescaled"), "its basis is unknown")
    expect(state["declared"] in range(len(labels) + 1), "its order of classes is wrong")
    names = {as_label(label, "a name"): str(name) for label, name in state["names"]}
    ignored = frozenset(as_label(label, "a label") for label in state["ignored"])
    declared, ambiguous = int(state["declared"]), bool(state["ambiguous_order"])
    sole_truth = state.get("sole_truth")
    expect(sole_truth is None or sole_truth in labels, "its true class is unknown")
    legend = Legend(labels, declared, ignored, names, ambiguous, sole_truth=sole_truth)
    legend = replace(legend, background=background_of(state.get("background", ())))
    rows, columns, cells = state["cells"]
    rows, columns = reader.masses(rows, False), reader.masses(columns, False)
    masses = reader.masses(cells, basis != "counts")
    expect(rows.size == columns.size == masses.size, "its cells are uneven")
    expect((np.maximum(rows, columns) < len(labels)).all(), "a cell is out of bounds")
    expect(basis != "counts" or sum(masses.tolist()) == counted(skipped), "its total is wrong")
    result = confusion_of(SparseMatrix(labels, rows, columns, masses), legend, skipped, basis)
    return as_chosen(result, None) if state.get("chosen") else result


def _extras(kappa_weights: KappaWeights) -> Extras[Confusion]:
    return Extras() if kappa_weights is None else Extras((_WEIGHTED_KAPPAS[kappa_weights],))


CONFUSION: Kind[Confusion] = Kind(
    name="confusion",
    noun="a confusion matrix",
    elsewhere="Figures such as auc come from roc, and log_loss and top_k_accuracy from logits.",
    metrics=METRICS,
    on_request=ON_REQUEST,
    resample=intervals.resample,
    as_reported=as_reported,
    head=_head,
    bulk=_bulk,
    is_chosen=lambda cm: cm._is_chosen,
    classes=lambda cm: cm._legend.entries(),
    is_weighted=lambda cm: cm._basis == "weights",
    view=view.VIEW,
    plots={
        "matrix": view.matrix,
        "normalized": view.normalized,
        "accuracy": view.accuracy,
        "overlap": view.overlap,
    },
    main_plots=("matrix", "accuracy"),
    page_plots=("normalized",),
    saving=Saving(_write, _read, read_groups),
    options=("kappa_weights",),
    extras=_extras,
)
