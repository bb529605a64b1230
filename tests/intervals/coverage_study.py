"""How often the default 95% intervals hold the truth, and how wide they are in large samples.

Run as a script, this takes about ten minutes of one core. It prints each case as it ends,
then the table of docs/uncertainty.md and every miss. Give words to run only the cases whose
names hold one of them. Each case has its own seed, so it gives the same figures alone.
"""

import argparse
import itertools
import warnings
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from populations import (
    BestThresholds,
    BrierParts,
    Classes,
    ClassScores,
    Gaps,
    Groups,
    Map,
    OperatingPoints,
    PairedClasses,
    PairedGroups,
    PairedScores,
    Scores,
)

HARD, ORDINARY, WIDTHS = (0.9, 1), (0.93, 0.975), (0.95, 1.05)
"""The aims: for the share of intervals that hold the truth, and for the ratio of widths."""
HARD_DRAWS, ORDINARY_DRAWS, LARGE_DRAWS = 300, 1000, 2
LARGE = 20_000

# Olofsson et al. (2014), table 8, with each stratum scaled to its size.
OLOFSSON = (
    np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    * np.array([[18_000 / 75], [13_500 / 75], [288_000 / 165], [580_500 / 325]])
).tolist()
# The pixels of ESA CCI's land cover of New Guinea, in 2001 and in 2015.
NEW_GUINEA = np.transpose(
    [
        [784973, 74468, 18, 15, 1673, 84, 770],
        [125954, 7988226, 3506, 5, 125, 639, 4321],
        [16, 2761, 81635, 0, 36, 20, 14],
        [514, 99, 0, 3616, 0, 61, 21],
        [0, 87, 0, 1, 2589, 0, 0],
        [168, 1616, 17, 0, 1329, 75392, 33],
        [450, 4221, 1, 2, 0, 2, 198768],
    ]
).tolist()


def falling(classes: int) -> tuple[float, ...]:
    """Shares of classes that follow Zipf's law."""
    shares = 1 / np.arange(1, classes + 1)
    return tuple(shares / shares.sum())


ORDINARY_CASES = {
    "classes: 2, 600 rows": Classes(600, shares=(0.7, 0.3)),
    "classes: 4, 1000 rows": Classes(1000),
    "classes: 100 clusters": Classes(2000, 100, 0.3),
    "paired classes: 600 rows": PairedClasses(600),
    "scores: 300 positives": Scores(1000, positives=300, confidence=2),
    "scores: 100 clusters": Scores(2000, 100, 0.3, positives=800, confidence=2),
    "Brier parts: 300 positives": BrierParts(1000, positives=300, confidence=2),
    "paired scores: 300 positives": PairedScores(1000, positives=300, confidence=2),
    "paired scores: 100 clusters": PairedScores(2000, 100, 0.3, positives=800, confidence=2),
    "best threshold: 300 positives": BestThresholds(1000, positives=300),
    "limits: 1000 positives": OperatingPoints(4000, positives=1000, auc=0.9),
    "gaps: 2 groups": Gaps(2000, 2, (0.2, 0.35)),
    "class scores: 600 rows": ClassScores(600),
    "groups: 200": Groups(200),
    "paired groups: 200": PairedGroups(200),
    "map: common classes": Map(900, ((400, 60, 40), (45, 225, 30), (25, 25, 150)), (1, 1, 1)),
}
HARD_CASES = {
    "classes: 2, 30 rows": Classes(30, shares=(0.5, 0.5), error_rate=0.1),
    "classes: 2, a rare one": Classes(200, shares=(0.97, 0.03), error_rate=0.03),
    "classes: 2, 1% errors": Classes(100, shares=(0.7, 0.3), error_rate=0.01),
    "classes: 2, by chance": Classes(50, shares=(0.6, 0.4), error_rate=0.5),
    "classes: 4, no errors": Classes(60, error_rate=0),
    "classes: 4, 60 rows": Classes(60),
    "classes: 5, even errors": Classes(200, shares=(0.2,) * 5, lean=0),
    "classes: 20, 200 rows": Classes(200, shares=falling(20)),
    "classes: 5 uneven clusters": Classes(300, 5, 0.7),
    "classes: 10 uneven clusters": Classes(500, 10, 1, shares=(0.9, 0.1), error_rate=0.05),
    "classes: 30 uneven clusters": Classes(900, 30, 1),
    "paired classes: 30 rows": PairedClasses(30, shares=(0.5, 0.5)),
    "paired classes: few disagree": PairedClasses(200, error_rate=0.05, copied=0.8),
    "paired classes: 10 uneven clusters": PairedClasses(500, 10, 1),
    "scores: 5 positives": Scores(100, positives=5, auc=0.85),
    "scores: 10 positives, AUC 0.99": Scores(200, positives=10, auc=0.99),
    "scores: 30 rows, AUC 0.95": Scores(30, positives=15, auc=0.95, confidence=2),
    "scores: 300 positives, AUC 0.99": Scores(1000, positives=300, auc=0.99),
    "scores: 15 spread positives": Scores(200, positives=15, auc=0.9, spread=3),
    "scores: 30 narrow positives": Scores(200, positives=30, auc=0.9, spread=0.3),
    "scores: 20 of 2000 positive": Scores(2000, positives=20, auc=0.9, confidence=0.8),
    "scores: useless": Scores(100, positives=20, auc=0.5),
    "scores: nearly calibrated": Scores(200, positives=80, confidence=1.3),
    "scores: 5 uneven clusters": Scores(300, 5, 0.7, positives=100),
    "scores: 10 uneven clusters": Scores(500, 10, 1, positives=50, auc=0.95),
    "scores: 30 uneven clusters": Scores(900, 30, 1, positives=300),
    "Brier parts: calibrated": BrierParts(100, positives=50),
    "Brier parts: useless": BrierParts(100, positives=10, auc=0.5),
    "paired scores: 5 positives": PairedScores(100, positives=5, auc=0.85),
    "paired scores: AUC 0.99": PairedScores(200, positives=30, auc=0.99),
    "paired scores: 10 uneven clusters": PairedScores(500, 10, 1, positives=150),
    "best threshold: useless": BestThresholds(40, positives=20, auc=0.5),
    "best threshold: 15 positives": BestThresholds(150, positives=15, auc=0.9),
    "best threshold: FPR of 2%": BestThresholds(200, positives=60, auc=0.9, max_fpr=0.02),
    "limits: 30 rows": OperatingPoints(30, positives=12, auc=0.85),
    "limits: 100 rows": OperatingPoints(100, positives=50, auc=0.9),
    "limits: 20 of 2000 positive": OperatingPoints(2000, positives=20, auc=0.95),
    "limits: 60 negatives": OperatingPoints(1000, positives=940, auc=0.9),
    "limits: 200 negatives": OperatingPoints(1000, positives=800, auc=0.9, spread=0.5),
    "limits: 390 negatives": OperatingPoints(1000, positives=610, auc=0.9, spread=0.5),
    "limits: 520 negatives": OperatingPoints(1500, positives=980, auc=0.95),
    "limits: AUC 0.99": OperatingPoints(300, positives=60, auc=0.99),
    "limits: useless": OperatingPoints(200, positives=60, auc=0.5),
    "limits: 10 uneven clusters": OperatingPoints(500, 10, 1, positives=150, auc=0.9),
    "gaps: 2 small groups": Gaps(60, 2, (0.1, 0.3)),
    "gaps: 3 alike": Gaps(900, 3, (0.2, 0.2)),
    "gaps: 40 alike": Gaps(2000, 40, (0.1, 0.1)),
    "gaps: 10 apart": Gaps(3000, 10, (0.05, 0.4)),
    "class scores: 60 rows": ClassScores(60, distance=3),
    "class scores: 10 classes": ClassScores(200, shares=falling(10)),
    "class scores: 10 uneven clusters": ClassScores(300, 10, 1),
    "groups: 5": Groups(5, error_rate=0.05),
    "groups: 5, some fail": Groups(5, error_rate=0.05, failing=0.2),
    "groups: 15, some fail": Groups(15, error_rate=0.05, failing=0.1),
    "groups: 30, some fail": Groups(30, error_rate=0.05, failing=0.05),
    "paired groups: 5": PairedGroups(5),
    "paired groups: 5, one model fails": PairedGroups(5, error_rate=0.05, failing_alone=0.2),
    "paired groups: 10, one model fails": PairedGroups(10, error_rate=0.05, failing_alone=0.1),
    "paired groups: 30, one model fails": PairedGroups(30, error_rate=0.05, failing_alone=0.05),
    "paired groups: 30, some fail": PairedGroups(30, error_rate=0.05, failing=0.05),
    "map: Olofsson's": Map(640, OLOFSSON, (75, 75, 165, 325)),
    "map: New Guinea": Map(1000, NEW_GUINEA, (76, 674, 50, 50, 50, 50, 50)),
}
CASES = ORDINARY_CASES | HARD_CASES
ENLARGED = [*ORDINARY_CASES, "classes: 5, even errors"]
"""The cases whose widths are compared in large samples."""


class Row(NamedTuple):
    """A row of the manual's table, and the figures that it sums up."""

    title: str
    method: str
    names: str = ""
    populations: tuple[type, ...] = (Classes, Scores, ClassScores, BrierParts)


SHARES = "accuracy recall precision specificity f1 fn"
ROWS = [
    Row("Accuracy, and the figures of one class", "wilson", SHARES),
    Row("Kappa, MCC and micro averages", "effective_wilson", "kappa kappa_quadratic mcc micro.iou"),
    Row("Chance agreement", "effective_wilson", "expected_accuracy"),
    Row(
        "Macro and weighted averages",
        "mean_of_shares",
        "balanced_accuracy macro.f1 macro.iou macro.precision weighted.f1",
    ),
    Row("Quantity", "bias_widened", "quantity"),
    Row("Allocation, exchange and shift", "bias_widened", "allocation exchange shift"),
    Row("AUC", "newcombe", "auc"),
    Row(
        "Average precision, captured and top-k",
        "effective_wilson",
        "average_precision captured_at_50 top_2_accuracy",
    ),
    Row(
        "AUC and average precision of classes",
        "mean_of_shares",
        "macro.auc hand_till macro.average_precision",
    ),
    Row("Brier score and log loss", "effective_wilson", "brier log_loss"),
    Row("KS", "bias_widened", "ks"),
    Row("ECE", "bias_widened", "ece"),
    Row("Parts of the Brier score", "bias_widened", BrierParts.NAMES),
    Row("Figures at a best threshold", "bias_widened", populations=(BestThresholds,)),
    Row("Figures at a limit of a rate", "effective_wilson", populations=(OperatingPoints,)),
    Row("Gaps and ratios among groups", "mover", populations=(Gaps,)),
    Row("Differences, of classes", "paired", populations=(PairedClasses,)),
    Row("Differences, of scores", "paired", populations=(PairedScores,)),
    Row("Means over groups", "student", populations=(Groups,)),
    Row("Differences of those means", "student", populations=(PairedGroups,)),
    Row("Areas, and a map's accuracies", "mover", populations=(Map,)),
]


class Measure(NamedTuple):
    """What the draws of one case show of one figure."""

    held: float
    """The share of the intervals that hold the truth, among those that are defined."""
    undefined: float
    width: float


def samples_of(case: str, population: Any, draws: int):
    random = np.random.default_rng(zlib.crc32(case.encode()))
    return itertools.islice(population.samples(random), draws)


def measure(case: str, draws: int, names: Sequence[str] = ()) -> dict[str, Measure]:
    """How the intervals of some figures do in a case, or by default those of all."""
    outcomes = defaultdict(list)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for sample in samples_of(case, CASES[case], draws):
            for name, ends in sample.ends(names or list(sample.truths)).items():
                outcomes[name].append((sample.truths[name], *ends))
    measures = {}
    for name, rows in outcomes.items():
        is_defined = ~np.isnan(rows).any(axis=1)
        truths, low, high = np.array(rows)[is_defined].T
        is_held = (low - 1e-12 <= truths) & (truths <= high + 1e-12)
        measures[name] = Measure(is_held.mean(), 1 - is_defined.mean(), (high - low).mean())
    return measures


def width_ratios(case: str) -> dict[str, float]:
    """Each figure's width in large samples, over that of release 0.1.0's method."""
    population = CASES[case]
    if isinstance(population, Groups | Gaps | OperatingPoints | BestThresholds):
        return {}  # that release lacked these, or took a threshold as given
    growth = {"size": LARGE}
    for field in "clusters", "positives":
        if count := getattr(population, field, 0):
            growth[field] = count * LARGE // population.size
    replicates = 250 if isinstance(population, BrierParts) else 1000
    widths = defaultdict(lambda: np.zeros(2))
    for seed, sample in enumerate(samples_of(case, replace(population, **growth), LARGE_DRAWS)):
        options = {} if isinstance(population, Map) else {"seed": seed, "replicates": replicates}
        for name in sample.truths:
            methods = None, "wald" if had_formula(population, name) else "bootstrap"
            widths[name] += [
                np.ptp(sample.interval(name, method=m, **options)[2:]) for m in methods
            ]
    return {name: default / released for name, (default, released) in widths.items()}


def had_formula(population: Any, name: str) -> bool:
    if isinstance(population, Map):
        return True
    names = "accuracy auc"
    if type(population) is Classes:
        names = "accuracy recall precision specificity kappa kappa_quadratic"
    return not population.clusters and name.partition("/")[0] in names.split()


def row_of(case: str, name: str) -> Row:
    (row,) = (
        row
        for row in ROWS
        if type(CASES[case]) in row.populations
        and (not row.names or name.partition("/")[0] in row.names.split())
    )
    return row


def span(values: list[float], form: str) -> str:
    ends = dict.fromkeys(format(end, form) for end in sorted(values)[:: max(len(values) - 1, 1)])
    return " to ".join(ends)


def print_summary(coverages: dict[tuple[str, str], float], ratios: dict[tuple[str, str], float]):
    """The manual's table, and then each figure of each case that misses its aim."""
    cells, misses = defaultdict(list), []
    for figures, noun, form in (coverages, "holds", ".1%"), (ratios, "has the width", ".2f"):
        for (case, name), value in figures.items():
            aim = WIDTHS if figures is ratios else HARD if case in HARD_CASES else ORDINARY
            cells[row_of(case, name), aim].append(value)
            if not aim[0] <= value <= aim[1]:
                misses.append(f"{case}: {name} {noun} {value:{form}}")
    print("\n| Figures | Method | Hard cases, at least | Ordinary cases | Width |")
    print("|---|---|---|---|---|")
    for row in ROWS:
        lowest = span(sorted(cells[row, HARD])[:1], ".1%")
        spans = span(cells[row, ORDINARY], ".1%"), span(cells[row, WIDTHS], ".2f")
        print("|", " | ".join([row.title, f"`{row.method}`", lowest, *spans]), "|")
    print("\nMisses:", *misses or ["none"], sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="parts of the names of cases")
    parser.add_argument("--draws", type=int, help="the samples of each case")
    arguments = parser.parse_args()
    coverages, ratios = {}, {}
    for case in CASES:
        if not any(word in case for word in arguments.words):
            continue
        draws = arguments.draws or (HARD_DRAWS if case in HARD_CASES else ORDINARY_DRAWS)
        if isinstance(CASES[case], BrierParts):  # each takes five times as long
            draws = draws * 2 // 5
        widths = width_ratios(case) if case in ENLARGED else {}
        print(f"{case}, {draws} draws")
        for name, (held, undefined, width) in measure(case, draws).items():
            coverages[case, name] = held
            line = f"  {name:25}{held:7.1%}  width {width:.3g}"
            if undefined:
                line += f", undefined in {undefined:.1%}"
            if name in widths:
                ratios[case, name] = widths[name]
                line += f", in large samples {widths[name]:.2f} times 0.1.0's"
            print(line, flush=True)
    print_summary(coverages, ratios)


if __name__ == "__main__":
    main()
