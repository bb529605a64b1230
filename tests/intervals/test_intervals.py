"""The default ends of intervals: against slow solutions of their equations."""

import pickle
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from samples import classified, scored
from scipy import optimize, stats
from statsmodels.stats.proportion import proportion_confint

import fastmetrics as fm
from fastmetrics import table
from fastmetrics._estimate import student_p_value
from fastmetrics._results.intervals import replicates_of
from fastmetrics._results.metric import IntervalOptions, Store
from fastmetrics._roc import view

Z = NormalDist().inv_cdf(0.975)


def matrix(cells):
    return fm.Confusion.from_matrix(cells, rows="true")


@pytest.mark.parametrize("hits", [1, 2])
def test_one_or_two_hits_or_misses_get_poissons_limit(hits):
    cm, limit = matrix([[hits, 40 - hits], [0, 0]]), stats.chi2.ppf(0.05, 2 * hits) / 80
    high = proportion_confint(hits, 40, method="wilson")[1]
    assert cm.interval("accuracy")[2:] == pytest.approx((limit, high))
    assert cm.interval("error_rate")[2:] == pytest.approx((1 - high, 1 - limit))


@pytest.mark.parametrize("size", [10, 30, 200])
def test_a_proportion_is_held_nine_times_in_ten_wherever_it_lies(size):
    hits, truths = np.arange(size + 1), np.linspace(0.0005, 0.9995, 2000)[:, None]
    low, high = np.transpose(
        [matrix([[k, size - k], [0, 0]]).interval("accuracy")[2:] for k in hits]
    )
    held = (stats.binom.pmf(hits, size, truths) * ((low <= truths) & (truths <= high))).sum(axis=1)
    assert held.min() > 0.9


def test_f1_has_the_ends_of_the_iou():
    ends = np.array(proportion_confint(20, 29, method="wilson"))
    assert matrix([[50, 4], [5, 20]]).interval("f1", 1)[2:] == pytest.approx(2 * ends / (1 + ends))


def test_a_mean_of_perfect_classes_has_the_limit_that_the_score_test_gives():
    sizes = np.array([4, 9, 60])

    def statistic(mean):
        likeliest = optimize.minimize(
            lambda p: -sizes @ np.log(p),
            np.full(3, mean),
            bounds=[(0.01, 1)] * 3,
            constraints={"type": "eq", "fun": lambda p: p.mean() - mean},
            tol=1e-12,
        ).x
        return (1 - mean) ** 2 / (likeliest * (1 - likeliest) / sizes / 9).sum() - Z**2

    found = matrix(np.diag(sizes)).interval("balanced_accuracy", replicates=20_000)
    assert found[2:] == pytest.approx((optimize.brentq(statistic, 0.6, 0.95), 1), abs=1e-4)


def test_clusters_give_wilsons_interval_at_the_effective_size_with_students_t():
    right = np.arange(20) < np.array([[8], [19], [12], [15], [6], [18]])
    truth = np.arange(120) % 2 == 0
    cm = fm.confusion(truth, truth == right.ravel(), clusters=np.arange(6).repeat(20))
    value, se, *ends = cm.interval("accuracy", replicates=50_000)
    size, alpha = value * (1 - value) / se**2, 2 * stats.norm.sf(stats.t.ppf(0.975, 5))
    assert ends == pytest.approx(proportion_confint(value * size, size, alpha, "wilson"), abs=2e-3)


def test_without_errors_the_clusters_are_the_sample():
    truth = np.arange(800) % 2
    low = fm.confusion(truth, truth, clusters=np.arange(800) // 100).interval("accuracy").low
    assert low == pytest.approx(proportion_confint(8, 8, method="wilson")[0])


def test_a_class_in_one_cluster_has_no_interval():
    cm = fm.confusion([1, 1, 1] + [0] * 37, [1, 0, 1] + [0] * 37, clusters=np.arange(40) // 4)
    with pytest.warns(fm.UndefinedMetricWarning, match="rests on one cluster"):
        assert np.isnan(cm.interval("recall", 1)[2:]).all()


def test_few_replicates_widen_the_interval_and_give_no_percentiles():
    roc = fm.roc(*scored(20_000))
    _, se, low, high = roc.interval("average_precision", replicates=5)
    assert high - low >= 0.99 * 2 * stats.t.ppf(0.975, 4) * se
    with pytest.raises(fm.InputError, match="39 replicates or more"):
        roc.interval("average_precision", replicates=38, method="bootstrap")


@pytest.mark.parametrize("degrees", [1, 4, 29.5, 1000, 10**6])
@pytest.mark.parametrize("t", [0.1, -2, 7])
def test_students_p_value(t, degrees):
    assert student_p_value(t, degrees) == pytest.approx(2 * stats.t.sf(abs(t), degrees), rel=1e-6)


def test_a_difference_in_accuracy_has_bonett_and_prices_interval():
    truth, rows = np.zeros(50, int), np.arange(50)
    first, second = (rows < 1) * 1, ((rows >= 1) & (rows < 5)) * 1
    gained, lost = 5 / 52, 2 / 52
    reach = Z * np.sqrt((gained + lost - (gained - lost) ** 2) / 52)
    wanted = gained - lost - reach, gained - lost + reach
    assert fm.compare(truth, first, second, "accuracy").difference[2:] == pytest.approx(wanted)


LARGE = [
    (fm.confusion, classified(20_000), "accuracy kappa mcc macro.iou weighted.f1 f1/1 micro.iou"),
    (fm.roc, scored(20_000), "auc average_precision accuracy_ratio captured_at_50"),
]


@pytest.mark.parametrize("clusters", [None, np.arange(20_000) // 40])
@pytest.mark.parametrize(("function", "data", "names"), LARGE)
def test_large_samples_have_walds_width(function, data, names, clusters):
    result = function(*data, clusters=clusters)
    for name in names.split():
        value, se, low, high = result.interval(name)
        textbook = value, se, value - Z * se, value + Z * se
        assert result.interval(name, method="wald") == pytest.approx(textbook)
        assert high - low == pytest.approx(2 * Z * se, rel=0.05), name


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("clusters", [None, np.arange(200) // 4])
@pytest.mark.parametrize(
    "goal", [{}, {"by": "f1"}, {"by": "recall", "max_fpr": 0.1}, {"by": "precision"}]
)
def test_each_replicate_chooses_its_own_threshold(goal, clusters, lower):
    positive, scores = scored(200, decimals=1)
    roc = fm.roc(positive, -scores if lower else scores, lower_is_positive=lower, clusters=clusters)
    drawn = replicates_of(roc, IntervalOptions(replicates=40))
    recalls = [drawn[i].best_threshold(**goal).confusion.recall(True) for i in range(40)]
    found = roc.best_threshold(**goal).confusion.interval("recall", True, replicates=40)
    assert found.se == pytest.approx(np.std(recalls, ddof=1))


def test_a_chosen_threshold_without_its_scores_has_no_interval(tmp_path):
    chosen = fm.roc(*scored(200)).best_threshold().confusion
    chosen.save(tmp_path / "chosen")
    for cm in fm.load(tmp_path / "chosen"), chosen + chosen, pickle.loads(pickle.dumps(chosen)):
        with pytest.raises(fm.InputError, match="chosen on its own samples"):
            cm.interval("accuracy")


def test_a_band_has_a_width_where_no_sample_errs():
    roc, how = fm.roc(np.arange(30) < 10, -np.arange(30)), IntervalOptions(replicates=1000)
    _, low, high = view.curve_band("roc", roc, replicates_of(roc, how), how)
    assert low[1:-1] == pytest.approx(proportion_confint(10, 10, method="wilson")[0], abs=1e-3)
    assert high[1:] == pytest.approx(1)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", [None, "wald"])
@pytest.mark.parametrize(
    ("job", "side", "names"),
    [(table.confusion, "pred", ["accuracy", "kappa", "recall/1"]), (table.roc, "score", ["auc"])],
)
def test_a_file_of_groups_has_each_groups_own_interval(
    job, side, names, method, tmp_path, monkeypatch
):
    true, values = classified(400) if side == "pred" else scored(400, decimals=1)
    frame = pd.DataFrame({"y": true, "x": values, "g": np.sqrt(np.arange(400)).astype(int)})
    options = {"true": "y", side: "x", "by": "g", "intervals": True, "method": method}
    monkeypatch.setattr(Store, "columns", None)  # by which each group would be asked in turn
    groups = job(frame, groups=tmp_path / "groups.csv", **options).groups
    rows = pd.read_csv(tmp_path / "groups.csv").set_index("g")
    for name in names:
        wanted = [groups[key].interval(name, method=method)[1:] for key in rows.index]
        found = rows[[f"{name}.{part}" for part in ("se", "low", "high")]]
        np.testing.assert_allclose(found, wanted, atol=1e-9)


def test_a_report_names_its_methods_and_prints_plus_minus_for_walds_alone():
    frame = pd.DataFrame(dict(zip("yx", classified(300), strict=True)))
    default = table.confusion(frame, true="y", pred="x", bootstrap=100)
    methods = default.to_dict()["intervals"]["methods"]
    assert [methods[name] for name in ("accuracy", "kappa", "macro.f1")] == [
        "wilson",
        "effective_wilson",
        "mean_of_shares",
    ]
    assert "Brown, Cai and DasGupta" in str(default)
    textbook = table.confusion(frame, true="y", pred="x", method="wald")
    value, se, *_ = textbook.interval("recall", 1)
    assert set(textbook.to_dict()["intervals"]["methods"].values()) == {"wald"}
    assert f"{value:.4f} ± {Z * se:.4f}" in str(textbook)
    assert "±" not in str(default).partition("Confusion matrix")[2]
