"""A quick part of the study of coverage, which coverage_study.py runs in full."""

import math

import numpy as np
import pytest
from coverage_study import CASES, HARD, ORDINARY, measure, row_of, samples_of
from populations import Scores

import fastmetrics as fm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.slow
def test_ordinary_cases_are_held_as_often_as_the_level_says():
    draws, shares = 300, {}
    for case, names in {
        "classes: 2, 600 rows": "accuracy recall/1 kappa macro.f1",
        "classes: 100 clusters": "macro.f1",
        "scores: 300 positives": "auc average_precision ks",
        "scores: 100 clusters": "auc average_precision ks",
        "paired scores: 300 positives": "auc average_precision",
        "paired scores: 100 clusters": "average_precision",
    }.items():
        for name, (held, undefined, _) in measure(case, draws, names.split()).items():
            assert not undefined
            shares[case, name] = held
    # One figure of so few draws has the noise of a binomial share. Their mean has much less.
    noise = 3 * math.sqrt(0.95 * 0.05 / draws)
    assert shares == pytest.approx(dict.fromkeys(shares, 0.95), abs=noise)
    assert ORDINARY[0] <= np.mean(list(shares.values())) <= ORDINARY[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "widest"),
    [
        ("classes: 2, 30 rows", {"accuracy": 0.3, "recall/1": 0.4, "kappa": 0.6}),
        ("classes: 2, a rare one", {"balanced_accuracy": 0.35}),
        ("classes: 10 uneven clusters", {"accuracy": 0.3}),
        ("scores: 10 positives, AUC 0.99", {"auc": 0.2, "ece": 0.2}),
        ("scores: 30 rows, AUC 0.95", {"auc": 0.25}),
        ("scores: useless", {"ks": 0.5}),
        ("paired scores: AUC 0.99", {"auc": 0.1}),
        ("best threshold: useless", {"kappa": 0.8}),
        ("limits: 100 rows", {"recall_at_fpr(0.01)": 0.75, "recall_at_fpr(0.1)": 0.55}),
        ("limits: 520 negatives", {"recall_at_fpr(0.01)": 0.4}),
        ("gaps: 3 alike", {"gap.error_rate": 0.15, "ratio.error_rate": 0.5}),
        ("groups: 5", {"mean.f1/1": 0.6}),
        ("groups: 5, some fail", {"mean.f1/1": 0.9}),
        ("groups: 15, some fail", {"mean.f1/1": 0.5}),
        ("groups: 30, some fail", {"mean.f1/1": 0.3}),
        ("paired groups: 10, one model fails", {"mean.f1/1": 0.7}),
    ],
)
def test_hard_cases_are_held_by_intervals_that_still_say_something(case, widest):
    for name, (held, undefined, width) in measure(case, 150, list(widest)).items():
        assert held >= HARD[0], name
        assert undefined < 0.02, name
        assert width < widest[name], name


@pytest.mark.slow
@pytest.mark.parametrize(("case", "least"), [("map: Olofsson's", 0.92), ("map: New Guinea", 0.9)])
def test_every_area_and_accuracy_of_a_map_is_held(case, least):
    for name, (held, undefined, _) in measure(case, 400).items():
        assert held * (1 - undefined) >= least, name


def test_intervals_that_pass_over_clusters_are_too_narrow():
    random, population = np.random.default_rng(0), Scores(2000, 20, positives=800)
    truth, held = population.whole(random)[0].auc(), 0
    for _ in range(100):
        true, scores, _ = population.draw(random, population.owners(random))
        _, _, low, high = fm.roc(true, scores).interval("auc")
        held += low <= truth <= high
    assert held < 87


def test_the_table_has_a_row_for_every_figure(monkeypatch):
    monkeypatch.setattr("populations.WHOLE", 2000)
    for case in {type(population): case for case, population in CASES.items()}.values():
        (sample,) = samples_of(case, CASES[case], 1)
        assert all(row_of(case, name) for name in sample.truths)
