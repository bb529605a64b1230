"""The interval of any figure: by its formula if it has one, and otherwise by the bootstrap."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, collect_warnings, listing, undefined, warn
from .._estimate import UNDEFINED, Comparison, Estimate, normal_quantile, z_test
from .._inputs.group_keys import key_parts
from .._inputs.labels import Label
from .._plain import Json
from .across_groups import compare_means, mean_estimate, pair_keys, stored_sizes
from .bootstrap import Resampled, percentiles, spread_of
from .gaps import gap_estimate
from .kind import AnyKind, AnyMetric
from .methods import (
    Recipe,
    Spread,
    Trials,
    default_ends,
    degrees_of,
    difference_ends,
    step_of,
    wald_ends,
    widest_difference,
)
from .metric import REPLICATES, Figure, IntervalOptions, Scope, Store, figures_of
from .names import (
    GAPS,
    PER_CLASS,
    NamedFigure,
    figure_of,
    find_figure,
    form_of,
    metrics_of,
    name_without_class,
    parse_figure,
    refuse_part,
)
from .result import Result, check_independent, clusters_of, counted_once, kind_of, unit_numbers

R = TypeVar("R", bound=Result)


class Numbered(NamedTuple):
    """The number by which the bootstrap draws each of a result's clusters, and their count."""

    numbers: Array
    """For each of the stored parts. Those without samples do not count, and may have any."""
    clusters: int


def numbered_clusters(result: Result) -> Numbered:
    """Number the clusters of a result that has them."""
    parts = clusters_of(counted_once(result))
    assert parts is not None
    sizes = stored_sizes(parts)
    if sizes.sum() != result.n:
        raise InputError(
            "This matrix is cut at a share of the samples, so its clusters are not known. For an "
            "interval, cut the scores at a `threshold`."
        )
    numbers = np.zeros(sizes.size, np.uint64)
    numbers[sizes > 0] = ranks = unit_numbers(parts.stored[sizes > 0], len(parts.names) > 1)
    return Numbered(numbers, int(ranks.max()) + 1 if ranks.size else 0)


def enough_clusters(count: int) -> bool:
    """Whether there are two, and a warning if not."""
    if count < 2:
        undefined("The interval", "it takes two clusters or more")
    return count >= 2


def interval_of(
    result: Result, name: str, label: Label | None, options: IntervalOptions
) -> Estimate:
    """What a result's `interval` gives. `label` is one of its classes, or None."""
    metrics, bare = metrics_of(result), name_without_class(str(name))
    forms = set(map(form_of, metrics))
    is_by_class = f"{bare}{PER_CLASS}" in forms
    if is_by_class and label is not None:
        named = parse_figure(name + PER_CLASS, metrics, argument="metric")._replace(label=label)
    elif is_by_class and bare not in forms:
        raise InputError(f"{name} takes a class as `label`.")
    else:
        named = find_figure(result, name, "metric")
        refuse_part(named, "metric")
        if label is not None:
            raise InputError(f"{name} takes no `label`.")
    return named_estimates(result, [named], options.checked())[0]


def named_estimates(
    result: Result, figures: Sequence[NamedFigure], options: IntervalOptions
) -> list[Estimate]:
    """The interval of each figure, whichever part of it the name asks for."""
    by_figure: dict[NamedFigure, Estimate] = {}
    for named in figures:
        if named.metric.is_estimate and not named.prefix:
            value: Any = named.metric.value(result)
            labels = [entry["label"] for entry in kind_of(result).classes(result)]
            by_figure[named] = value if named.label is None else value[labels.index(named.label)]
            continue
        refuse_without_interval(named, kind_of(result))
        if named.prefix:
            estimate = gap_estimate if named.prefix in GAPS else mean_estimate
            by_figure[named] = estimate(result, named, options)
    if pooled := [named for named in figures if named not in by_figure]:
        plain = [named.figure for named in pooled]
        by_figure |= zip(pooled, estimates(result, plain, options), strict=True)
    return [by_figure[named] for named in figures]


def refuse_without_interval(named: NamedFigure, kind: AnyKind) -> None:
    """Refuse a count of samples, and a kind of result that cannot be resampled."""
    if named.metric.scope is Scope.SAMPLES:
        raise InputError(f"{named.name} counts the samples, so it has no interval.")
    if kind.resample is None:
        raise InputError(f"{named.name} of {kind.noun} has no interval.")


def refuse_without_test(named: NamedFigure, kind: AnyKind) -> None:
    """Refuse a figure that two models cannot be compared by."""
    refuse_without_interval(named, kind)
    if named.prefix in GAPS:
        raise InputError(f"{named.name} has no paired test. Compare a pooled figure, or a mean.")


def estimates(
    result: Result, figures: Sequence[Figure], options: IntervalOptions
) -> list[Estimate]:
    """Some figures with their intervals. Those without a formula share one set of replicates."""
    check_independent(result)
    by_figure: dict[Figure, Estimate] = {}
    of_classes = [figure for figure in figures if figure.metric.scope is Scope.CLASS]
    # A group may lack a class. Adding it changes the averages, so they are not taken from `wider`.
    if (wider := result._with_classes([label for _, label in of_classes])) is not result:
        by_figure |= zip(of_classes, estimates(wider, of_classes, options), strict=True)
    for metric, labels in _by_metric([f for f in figures if f not in by_figure]).items():
        if metric.formula and takes_formulas(result, options):
            spread = metric.formula(result, labels, options)
            by_figure |= _estimates(metric, labels, spread, ends_of(spread, metric.recipe, options))
    if drawn := [figure for figure in dict.fromkeys(figures) if figure not in by_figure]:
        by_figure |= _bootstrapped(result, drawn, options)
    return [by_figure[figure] for figure in figures]


def takes_formulas(result: Result, options: IntervalOptions) -> bool:
    """Whether the metrics that have a formula for their standard error are to use it."""
    is_simple = clusters_of(result) is None and not kind_of(result).is_chosen(result)
    return is_simple and options.method != "bootstrap"


def ends_of(spread: Spread, recipe: Recipe | None, options: IntervalOptions) -> tuple[Array, Array]:
    """The low and the high ends of some figures of one metric."""
    return (wald_ends if options.method == "wald" else default_ends)(spread, recipe, options.level)


def _recipe_of(metric: AnyMetric, result: Result) -> Recipe | None:
    if metric.recipe is not None and kind_of(result).is_chosen(result):
        return metric.recipe._replace(method="bias_widened")
    return metric.recipe


def _by_metric(figures: Sequence[Figure]) -> dict[AnyMetric, list[Any]]:
    labels = defaultdict(list)
    for metric, label in dict.fromkeys(figures):
        labels[metric].append(label)
    return labels


def _estimates(
    metric: AnyMetric, labels: list[Any], spread: Spread, ends: Iterable[Array]
) -> dict[Figure, Estimate]:
    rows = zip(labels, *(part.tolist() for part in (spread.value, spread.se, *ends)), strict=True)
    return {Figure(metric, label): Estimate(*parts) for label, *parts in rows}


def _bootstrapped(
    result: Result, figures: list[Figure], options: IntervalOptions
) -> dict[Figure, Estimate]:
    with collect_warnings() as warnings:
        values = dict(zip(figures, map(float, figures_of(result, figures)), strict=True))
    for message, category in warnings.items() if len(figures) == 1 else ():  # a report has them
        warn(message, category)
    if (replicates := replicates_of(result, options)) is None:
        return {figure: UNDEFINED._replace(value=value) for figure, value in values.items()}
    columns = dict(zip(figures, _columns(replicates, figures, options), strict=True))
    by_figure: dict[Figure, Estimate] = {}
    for metric, labels in _by_metric(figures).items():
        of_metric = np.array([values[Figure(metric, label)] for label in labels])
        rows = np.array([columns[Figure(metric, label)] for label in labels], np.float64)
        if options.method == "bootstrap":
            spread = spread_of(of_metric, rows, None)
            ends = _percentile_ends(spread, rows, options)
        else:
            spread = spread_of(of_metric, rows, _trials(metric, replicates, labels, of_metric))
            ends = ends_of(spread, _recipe_of(metric, result), options)
        by_figure |= _estimates(metric, labels, spread, ends)
    _explain_undefined(by_figure)
    return by_figure


def _percentile_ends(spread: Spread, rows: Array, options: IntervalOptions) -> tuple[Array, Array]:
    ends = percentiles(np.where(np.isfinite(rows), rows, np.nan), options.level)
    low, high = np.where(np.isnan(spread.se), np.nan, ends)
    return low, high


def _trials(
    metric: AnyMetric, replicates: Resampled[R], labels: list[Any], values: Array
) -> Trials | None:
    if metric.recipe is None:
        clusters = replicates.support.clusters
        return None if clusters is None else Trials(math.inf, clusters)
    with np.errstate(all="ignore"), collect_warnings():
        return metric.recipe.trials(replicates.support, labels, values)


def _explain_undefined(by_figure: dict[Figure, Estimate]) -> None:
    """Warn of the figures that have a value but no interval."""
    names = defaultdict(list)
    for (metric, label), (value, se, low, _) in by_figure.items():
        # A report has hundreds of figures, and does not warn of the minor ones.
        is_minor = len(by_figure) > 1 and not metric.title and metric.scope is not Scope.AVERAGE
        if is_minor or math.isnan(value) or not math.isnan(low):
            continue
        reason = "the figure rests on one cluster"
        if math.isnan(se):
            reason = "the figure is infinite" if math.isinf(value) else "too few replicates have it"
        names[reason].append(metric.name if label is None else f"{metric.name}/{label}")
    for reason, listed_names in names.items():
        undefined(f"The interval of {listing(listed_names)}", reason)


def replicates_of(result: R, options: IntervalOptions) -> Resampled[R] | None:
    """The bootstrap's replicates, or None if there is too little to draw from."""
    check_independent(result)
    if clusters_of(result) is not None and not enough_clusters(numbered_clusters(result).clusters):
        return None
    resample = kind_of(result).resample
    assert resample is not None
    return resample(counted_once(result), options) if result.n else None


def _columns(replicates: Store[R], figures: list[Figure], options: IntervalOptions) -> list[Array]:
    with np.errstate(all="ignore"):
        return replicates.columns(figures, np.arange(options.replicates or REPLICATES))


def compare_results(first: R, second: R, name: str, options: IntervalOptions) -> Comparison:
    """What a result's `compare` gives: a test that is paired by groups or by clusters."""
    if type(second) is not type(first):
        raise InputError(
            f"`other` is of type {type(second).__name__}; give another {type(first).__name__}."
        )
    first._check_comparable(second)
    results = first, second
    figures = [find_figure(result, name) for result in results]
    refuse_part(figures[0], "figure")
    refuse_without_test(figures[0], kind_of(first))
    keys, sizes = [], []
    for parts in map(clusters_of, map(counted_once, results)):
        if parts is not None:
            keys.append(key_parts(parts.stored, [-1]) if parts.names[1:] else parts.stored)
            sizes.append(stored_sizes(parts))
    if len(keys) == 2:
        pair_keys(keys, sizes, "clusters")
    if figures[0].prefix:
        return compare_means(results, figures, options)
    if len(keys) < 2:
        raise InputError(
            "The two results cannot be paired, since they keep no rows. Make both with the same "
            f"`clusters`, compare mean.{name} of their groups, or give the rows to `fm.compare`."
        )
    return paired(results, [replicates_of(result, options) for result in results], name, options)


def paired(
    results: Sequence[R],
    replicates: Sequence[Resampled[R] | None],
    name: str,
    options: IntervalOptions,
) -> Comparison:
    """The difference in a figure between two results, from replicates of the same units."""
    figures = [figure_of(result, name, "metric") for result in results]
    a, b = (float(figures_of(r, [figure])[0]) for r, figure in zip(results, figures, strict=True))
    if np.isinf([a, b]).any():
        nan = undefined("The paired test", f"a model's {name} is infinite")
        return Comparison(UNDEFINED._replace(value=a - b), nan, nan)
    first, second = replicates
    if first is None or second is None:
        return z_test(UNDEFINED._replace(value=a - b))
    metric, values = figures[0].metric, np.array([[a], [b]])
    stores = list(zip((first, second), figures, values, strict=True))
    of_a, of_b = (_columns(store, [figure], options)[0] for store, figure, _ in stores)
    trials = [_trials(metric, store, [figure.label], value) for store, figure, value in stores]
    with np.errstate(invalid="ignore"):
        rows = np.array([of_a - of_b], np.float64)
    spread = spread_of(values[0] - values[1], rows, None)
    if options.method == "bootstrap":
        low, high = _percentile_ends(spread, rows, options)
        return z_test(Estimate(a - b, spread.se.item(), low.item(), high.item()))
    test = compared(spread, values, trials, metric.recipe, options)
    _explain_undefined({figures[0]: test.difference})
    return test


def compared(
    spread: Spread,
    values: Array,
    trials: Sequence[Trials | None],
    recipe: Recipe | None,
    options: IntervalOptions,
) -> Comparison:
    """The interval and the test of a difference, given each model's figure and what it rests on."""
    difference, se = spread.value.item(), spread.se.item()
    known = [counts for counts in trials if counts is not None]
    if options.method == "wald":
        widest = widest_difference(recipe, trials[0])
        reach = normal_quantile(options.level) * se
        low, high = np.clip([difference - reach, difference + reach], -widest, widest).tolist()
        return z_test(Estimate(difference, se, low, high))
    fewest = min(known, key=lambda counts: np.min(counts.clusters or 0), default=None)
    steps = np.zeros(1)
    if recipe is not None and fewest is not None:
        fewest = fewest._replace(noise=known[0].noise - known[1].noise)
        with np.errstate(all="ignore"):
            # Without any disagreement, nothing shows how alike the samples of a cluster are.
            pairs = zip(values, known, strict=True)
            steps = np.max([step_of(*pair, recipe, by_cluster=not se) for pair in pairs], 0)
    ends = difference_ends(spread._replace(trials=fewest), steps, recipe, options.level)
    degrees = degrees_of(fewest, spread.replicates).item()
    return z_test(Estimate(difference, se, *(end.item() for end in ends)), degrees)


def listed_metrics(
    result: Result, metrics: Sequence[AnyMetric], options: IntervalOptions
) -> list[AnyMetric]:
    """The metrics whose intervals a report lists."""
    if options.replicates is None and clusters_of(result) is None:
        return [m for m in metrics if (m.formula and m.lists_formula) or _leads(m, options)]
    estimable = (metric for metric in metrics if metric.scope is not Scope.SAMPLES)
    return [metric for metric in estimable if metric.is_listed(result) or _leads(metric, options)]


def _leads(metric: AnyMetric, options: IntervalOptions) -> bool:
    return form_of(metric) in options.leading


def all_estimates(
    metrics: Sequence[AnyMetric], options: IntervalOptions, result: Result
) -> dict[Figure, Estimate]:
    """The intervals of some metrics, and of each class where a metric has one for each."""
    labels = [entry["label"] for entry in kind_of(result).classes(result)]
    figures = [
        Figure(metric, label)
        for metric in metrics
        for label in (labels if metric.scope is Scope.CLASS else [None])
    ]
    return dict(zip(figures, estimates(result, figures, options), strict=True))


def describe_intervals(
    result: Result, metrics: Sequence[AnyMetric], options: IntervalOptions
) -> Json:
    """The keys of a report's intervals that say how they were made."""
    count = None if clusters_of(result) is None else numbered_clusters(result).clusters
    made: Json = {"level": options.level}
    if options.replicates is not None or count is not None or not all(m.formula for m in metrics):
        replicates = options.replicates or REPLICATES
        made |= {"replicates": replicates, "seed": options.seed, "clusters": count}
    return made | {"methods": {m.name: options.method or _method(m, result) for m in metrics}}


def _method(metric: AnyMetric, result: Result) -> str:
    if (recipe := _recipe_of(metric, result)) is None:
        return "student"
    is_resized = recipe.method == "wilson" and clusters_of(result) is not None
    return "effective_wilson" if is_resized else recipe.method
