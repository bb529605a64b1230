"""Samples with several labels, against scikit-learn, torchmetrics and each label on its own."""

import math
import pickle
import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics

import fastmetrics as fm
from fastmetrics import table
from fastmetrics._inputs import class_scores
from fastmetrics._ordering import outline

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

UNKNOWN = -1
AVERAGES = "macro", "weighted", "micro"


def labelled(rows, labels, seed=0, *, unknown=0.0, levels=50):
    """A truth with some unknown cells, and tied scores whose errors come by row."""
    rng = np.random.default_rng(seed)
    true = (rng.random((rows, labels)) < rng.uniform(0.1, 0.6, labels)).astype(np.int8)
    chances = 0.65 * rng.random(true.shape) + 0.35 * true * rng.random((rows, 1))
    true[rng.random(true.shape) < unknown] = UNKNOWN
    return true, np.float32(np.floor(chances * levels) / levels)


@st.composite
def cases(draw):
    rows, labels = draw(st.integers(1, 40)), draw(st.sampled_from([2, 3, 9]))
    seed, unknown = draw(st.integers(0, 999)), draw(st.sampled_from([0, 0.3]))
    true, scores = labelled(rows, labels, seed, unknown=unknown, levels=draw(st.integers(2, 9)))
    if draw(st.booleans()):  # a label that neither side holds
        true[:, -1] = scores[:, -1] = 0
    weights = np.random.default_rng(seed).integers(0, 9, rows) / 7 + (np.arange(rows) == 0)
    return true, scores, draw(st.sampled_from([None, weights]))


def known_cells(true, pred, weights):
    """The truth, the prediction and the weight of each label's known cells, and then of all."""
    weights = np.broadcast_to(1.0 if weights is None else weights[:, None], true.shape)
    is_known = (true != UNKNOWN) & (weights > 0)
    columns = zip(true.T, pred.T, weights.T, is_known.T, strict=True)
    by_label = [(t[known], p[known], w[known]) for t, p, w, known in columns]
    return by_label, (true[is_known], pred[is_known], weights[is_known])


def assert_averages(figure, of_cells, by_label, pooled):
    values = np.array([of_cells(*cells) for cells in by_label])
    positives = np.array([weights @ true for true, _, weights in by_label])
    wanted = {"micro": of_cells(*pooled)}
    for average, shares in (
        ("macro", ~np.isnan(values)),
        ("weighted", positives * ~np.isnan(values)),
    ):
        wanted[average] = np.nansum(values * shares) / (shares.sum() or math.nan)
    assert {a: figure(a) for a in AVERAGES} == pytest.approx(wanted, rel=1e-12, nan_ok=True)
    return values


def f1(true, pred, weights):
    if not (true.any() or pred.any()):
        return math.nan
    return metrics.f1_score(true, pred, sample_weight=weights)


def auc(true, scores, weights):
    if len(set(true)) < 2:
        return math.nan
    return metrics.roc_auc_score(true, scores, sample_weight=weights)


def average_precision(true, scores, weights):
    if not true.any():
        return math.nan
    return metrics.average_precision_score(true, scores, sample_weight=weights)


@settings(max_examples=15)
@given(cases())
def test_each_label_is_its_known_cells_as_scikit_learn_has_them(case):
    true, scores, weights = case
    options = {"ignore_true": UNKNOWN, "sample_weight": weights}
    counts = fm.multilabel_confusion(true, scores, threshold=0.5, **options)
    cells = known_cells(true, scores >= 0.5, weights)
    values = assert_averages(lambda average: counts.f1(average=average), f1, *cells)
    assert counts.f1() == pytest.approx(values, rel=1e-12, nan_ok=True)

    rocs, cells = fm.multilabel_roc(true, scores, **options), known_cells(true, scores, weights)
    assert_averages(rocs.auc, auc, *cells)
    assert_averages(rocs.average_precision, average_precision, *cells)
    assert rocs[1] == fm.roc(true[:, 1], scores[:, 1], **options)
    is_unknown = true == UNKNOWN
    for result in counts, rocs:
        assert result.skipped.total == result.skipped.true_only == is_unknown.all(axis=1).sum()
        assert result.skipped_cells == is_unknown[~is_unknown.all(axis=1)].sum()


@pytest.mark.parametrize("weights", [None, np.linspace(0, 3, 300)])
def test_whole_matrices_equal_scikit_learn(weights):
    true, scores = labelled(300, 11)
    pred, options = scores >= 0.5, {"sample_weight": weights}
    counts = fm.multilabel_confusion(true, pred, **options)
    ours = [counts.subset_accuracy(), counts.hamming_loss()]
    theirs = [of(true, pred, **options) for of in (metrics.accuracy_score, metrics.hamming_loss)]
    for average in AVERAGES:
        ours += [of(average=average) for of in (counts.precision, counts.recall, counts.iou)]
        ours += counts.figures(f"{average}.fbeta(beta=2)").values()
        peers = metrics.precision_score, metrics.recall_score, metrics.jaccard_score
        theirs += [of(true, pred, average=average, **options) for of in peers]
        theirs += [metrics.fbeta_score(true, pred, beta=2, average=average, **options)]
    assert ours == pytest.approx(theirs, rel=1e-12)
    (tn, fp), (fn, tp) = metrics.multilabel_confusion_matrix(true, pred, **options)[10]
    assert counts.counts(10) == pytest.approx((tp, fp, fn, tn), rel=1e-12)


@pytest.mark.parametrize("rows", [7, 1920, 4003])
def test_long_runs_of_one_cell_are_counted_whole(rows):
    true, scores = labelled(rows, 10, unknown=0.1)
    true[:, 0] = scores[:, 0] = 1
    counts = fm.multilabel_confusion(true, scores, threshold=0.5, ignore_true=UNKNOWN)
    for label, (truth, pred) in enumerate(zip(true.T, scores.T >= 0.5, strict=True)):
        cells = [(truth == t) & (pred == p) for t, p in ((1, 1), (0, 1), (1, 0), (0, 0))]
        assert counts.counts(label) == tuple(map(np.count_nonzero, cells))


@pytest.mark.parametrize("seed", range(3))
def test_tensors_with_unknown_cells_equal_torchmetrics(seed):
    torch, peer = pytest.importorskip("torch"), pytest.importorskip("torchmetrics.functional")
    true, scores = map(torch.from_numpy, labelled(200, 5, seed, unknown=0.2, levels=9))
    counts = fm.multilabel_confusion(true, scores, threshold=0.5, ignore_true=UNKNOWN)
    rocs = fm.multilabel_roc(true, scores, ignore_true=UNKNOWN)
    data, task = (scores, true.long(), "multilabel"), {"num_labels": 5, "ignore_index": UNKNOWN}
    for average in AVERAGES:
        ours = [counts.f1(average=average), counts.specificity(average=average)]
        ours += rocs.auc(average), rocs.average_precision(average)
        peers = peer.f1_score, peer.specificity, peer.auroc, peer.average_precision
        assert ours == pytest.approx(
            [of(*data, average=average, **task).item() for of in peers], rel=1e-5
        )
    assert counts.hamming_loss() == pytest.approx(
        peer.hamming_distance(*data, **task).item(), rel=1e-5
    )


def test_a_label_that_neither_side_holds_is_left_out_only_of_the_figures_that_it_lacks():
    true, scores = labelled(50, 3)
    true[:, 2] = scores[:, 2] = 0
    counts = fm.multilabel_confusion(true, scores, threshold=0.4, labels=[*"abc"])
    with pytest.warns(fm.UndefinedMetricWarning, match="leave out 'c'"):
        assert counts.f1(average="macro") == pytest.approx(counts.f1()[:2].mean())
    peer = metrics.f1_score(true, scores >= 0.4, average="macro", zero_division=np.nan)
    assert counts.f1(average="macro") == pytest.approx(peer)
    with warnings.catch_warnings(action="error"):
        assert counts.specificity(average="macro") == pytest.approx(counts.specificity().mean())
    with pytest.warns(fm.UndefinedMetricWarning, match="leave out 2"):
        fm.multilabel_roc(true, scores).auc()


def test_a_label_that_only_one_side_holds_counts_0_as_a_class_does():
    true, scores = labelled(50, 3)
    true[:, 2] = scores[:, 1] = 0
    counts = fm.multilabel_confusion(true, scores, threshold=0.4)
    for ours, peer in (
        (counts.recall, metrics.recall_score),
        (counts.precision, metrics.precision_score),
    ):
        with pytest.warns(fm.UndefinedMetricWarning, match="counts 0"):
            value = ours(average="macro")
        assert value == pytest.approx(peer(true, scores >= 0.4, average="macro"))


def as_frame(make, order=slice(None), prefix=""):
    return lambda cells: make(
        {f"{prefix}{i}x": column for i, column in [*enumerate(cells.T)][order]}
    )


CONTAINERS = {
    "lists": np.ndarray.tolist,
    "columns first in memory": np.asfortranarray,
    "floats": np.float64,
    "masked": lambda cells: np.ma.masked_equal(cells, UNKNOWN),
    "sparse": sparse.csr_array,
    "pandas": as_frame(pd.DataFrame),
    "nullable": as_frame(lambda columns: pd.DataFrame(columns).replace(UNKNOWN, None)),
    "polars": as_frame(pl.DataFrame),
    "xarray": xr.DataArray,
    "dask": lambda cells: da.from_array(cells, (50, 4)),
    "dask frame": as_frame(lambda columns: dd.from_pandas(pd.DataFrame(columns), 3)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTAINERS)
def test_any_container_in_any_batches(name, small_chunks, monkeypatch):
    true, scores = labelled(120, 9, unknown=0.2)
    options = {"ignore_true": UNKNOWN, "missing": "skip", "labels": range(9)}
    options |= {"by": np.arange(120) % 3, "where": np.arange(120) % 11 > 0}
    functions = {fm.multilabel_roc: {}, fm.multilabel_confusion: {"threshold": 0.5}}
    wanted = [of(true, scores, **options, **own).to_dict() for of, own in functions.items()]
    monkeypatch.setattr(class_scores, "SCORE_BYTES", 1000)
    convert = CONTAINERS[name]
    for pair in (convert(true), convert(scores)), (true, convert(scores)):
        assert [of(*pair, **options, **own).to_dict() for of, own in functions.items()] == wanted


def test_frames_pair_by_name_and_results_add_in_any_order():
    true, scores = labelled(60, 10, unknown=0.1)
    frame, options = as_frame(pd.DataFrame), {"ignore_true": UNKNOWN, "by": np.arange(60) % 2}
    backwards = as_frame(pd.DataFrame, slice(None, None, -1), "p_")
    wanted = fm.multilabel_roc(true, scores, labels=[f"{i}x" for i in range(10)], **options)
    assert fm.multilabel_roc(frame(true), backwards(scores), **options) == wanted
    turned = fm.multilabel_roc(frame(true), frame(scores), labels=wanted.labels[::-1], **options)
    assert turned.labels == wanted.labels[::-1]
    assert (wanted + turned).to_dict() == (wanted + wanted).to_dict()


def test_labels_on_another_axis_are_those_of_pixels():
    true, scores = labelled(2 * 5 * 6, 3)
    planes = [np.moveaxis(cells.reshape(2, 5, 6, 3), 3, 1).copy() for cells in (true, scores)]
    result = fm.multilabel_confusion(*planes, label_axis=1, threshold=0.5, by=["a", "b"])
    assert result.groups["b"] == fm.multilabel_confusion(true[30:], scores[30:] >= 0.5)
    with pytest.raises(fm.InputError, match="pixels"):
        result.interval("macro.f1")


@pytest.mark.parametrize("order", "CF")
def test_a_result_owns_its_cells(order):
    true, scores = (np.array(cells, order=order) for cells in labelled(40, 3))
    weights = np.linspace(1, 2, 40)
    wanted = fm.multilabel_roc(true.copy(), scores.copy(), sample_weight=weights.copy())
    result = fm.multilabel_roc(true, scores, sample_weight=weights)
    true[:], scores[:], weights[:] = 0, 0, 1
    assert pickle.loads(pickle.dumps(result)) == wanted


@pytest.mark.parametrize("weights", [None, np.linspace(0, 2, 90)])
def test_groups_have_the_figures_of_their_own_rows(weights):
    true, scores = labelled(90, 10, unknown=0.3)
    options = {"ignore_true": UNKNOWN, "sample_weight": weights, "by": np.arange(90) // 7}
    groups = fm.multilabel_confusion(true, scores, threshold=0.5, **options).groups
    frame = groups.to_frame()
    for key, group in groups.items():
        figures = group.figures()
        assert dict(frame.loc[key, list(figures)]) == pytest.approx(figures, nan_ok=True)
    alone = fm.roc(true[:, 9], scores[:, 9], **options)
    assert fm.multilabel_roc(true, scores, **options)[9].to_dict() == alone.to_dict()


@pytest.mark.slow
@pytest.mark.parametrize("clusters", [None, np.arange(400) // 8])
def test_intervals_draw_rows_or_clusters_and_never_cells(clusters):
    true, scores = labelled(400, 1, unknown=0.1)
    copies = [np.tile(cells, 12) for cells in (true, scores)]  # which say no more than one label
    options = {"ignore_true": UNKNOWN, "clusters": clusters}
    one = fm.confusion(true, scores >= 0.5, **options)
    many = fm.multilabel_confusion(*copies, threshold=0.5, **options)
    one_roc, rocs = fm.roc(true, scores, **options), fm.multilabel_roc(*copies, **options)
    pairs = [
        *((many.interval(f"{average}.f1"), one.interval("f1", 1)) for average in AVERAGES),
        (many.interval("specificity", 3), one.interval("specificity", 1)),
        (many.interval("subset_accuracy"), one.interval("accuracy")),
        (many.interval("hamming_loss"), one.interval("error_rate")),
        *((rocs.interval(f"{average}.auc"), one_roc.interval("auc")) for average in AVERAGES),
        (rocs.interval("micro.average_precision"), one_roc.interval("average_precision")),
    ]
    for ours, alone in pairs:
        assert ours.value == pytest.approx(alone.value)
        assert ours.se == pytest.approx(alone.se, rel=0.12)
        assert ours.high - ours.low == pytest.approx(alone.high - alone.low, rel=0.15)


def test_a_label_without_cells_leaves_the_intervals_of_the_others():
    true, scores = labelled(80, 3)
    true[:, 1] = UNKNOWN
    options = {"ignore_true": UNKNOWN, "clusters": np.arange(80) // 2}
    for function, figure, pred in (
        (fm.multilabel_roc, "macro.auc", scores),
        (fm.multilabel_confusion, "macro.f1", scores >= 0.5),
    ):
        wanted = function(true[:, ::2], pred[:, ::2], **options).interval(figure, replicates=50)
        assert function(true, pred, **options).interval(figure, replicates=50) == pytest.approx(
            wanted
        )


ONES = np.ones((3, 2), int)


@pytest.mark.parametrize(
    ("true", "pred", "options", "words"),
    [
        ([[0, 1], [1, -1]], ONES[:2], {}, "y_true holds -1 at index 1, in label 1.*ignore_true"),
        (ONES, ONES / 2, {}, "y_pred holds 0.5 at index 0, in label 0.*threshold"),
        (ONES, [[1, 1], [1, math.nan], [0, 0]], {}, "missing value.*index 1, in label 1.*skip"),
        (ONES, ONES[:, :1], {}, "y_true has 2 labels along `label_axis=-1` and y_pred has 1"),
        (ONES, ONES[:2], {}, "shape"),
        ([0, 1], [0, 1], {}, "one dimension"),
        (ONES, ONES, {"label_axis": 2}, "`label_axis` is 2"),
        (ONES, ONES, {"labels": "abc"}, "`labels` has 1 labels"),
        (ONES, ONES, {"threshold": math.nan}, "`threshold`"),
        (ONES, ONES, {"sample_weight": ONES}, "sample_weight"),
        ({"a": [1], "b": [0]}, {"a": [1], "c": [0]}, {}, "y_true has 'b' where y_pred has 'c'"),
        ({"y_a": [1], "y_b": [0]}, {"p_a": [1], "p_c": [0]}, {}, "'y_b' where y_pred has 'p_c'"),
        ({"a": [1], "b": ["no"]}, ONES[:1], {}, "'no', which is not a number"),
    ],
)
def test_bad_input_is_named(true, pred, options, words):
    with pytest.raises(fm.InputError, match=words):
        fm.multilabel_confusion(true, pred, **options)


@pytest.mark.slow
def test_the_command_and_its_outputs(cli):
    true, scores = labelled(90, 3, unknown=0.1)
    frame = as_frame(pd.DataFrame)(true).replace(UNKNOWN, None)
    frame = frame.join(as_frame(pd.DataFrame, prefix="p_")(scores)).assign(
        id=range(90), g=true[:, 0]
    )
    frame.to_csv("all.csv", index=False)
    names = {"labels": ["0x", "1x", "2x"], "ignore_true": UNKNOWN}
    flags = "--multilabel", "--true", "0x,1x,2x", "--score", "p_2x,p_0x,p_1x", "--missing", "skip"
    for command, wanted in {
        ("roc",): fm.multilabel_roc(true, scores, **names),
        ("confusion", "--threshold", 0.5): fm.multilabel_confusion(true, scores >= 0.5, **names),
    }.items():
        arguments = *command, "all.csv", *flags
        outputs = "--save", "r.npz", "--html", "r.html", "--plot", "r.svg", "--bootstrap", 20
        assert (
            cli.json(*arguments, *outputs, "--slice", "g")["classes"] == wanted.to_dict()["classes"]
        )
        assert fm.load("r.npz") == wanted
        for style in "text", "csv", "markdown", "latex":
            assert "2x" in cli(*arguments, "--format", style).out
    assert cli("roc", "all.csv", *flags, "--require", "micro.auc>0.99").status == 1
    cli.refuses("roc", "all.csv", *flags, "--positive", 1, saying="--positive does not apply")
    cli.refuses("roc", "all.csv", *flags[:4], "p_0x", saying="--true has 3 labels")
    cli.refuses("roc", "all.csv", *flags[:4], "p_0x,1x,2x", saying="against itself")
    cli.refuses("confusion", "all.csv", *flags, saying="--threshold")
    for command in ("roc",), ("confusion", "--threshold", 0.5):
        cli.refuses(*command, "all.csv", *flags, "--memory", "1kB", saying="Raise --memory")

    columns = {"true": names["labels"], "score": names["labels"], "missing": "skip"}
    scored = as_frame(pd.DataFrame)(scores).assign(id=range(90))[::-1]
    joined = table.roc(scored, truth="all.csv", id="id", multilabel=True, **columns)
    assert joined == fm.multilabel_roc(true, scores, **names)


def test_listed_columns_pair_in_their_order_unless_their_names_cross():
    true, scores = labelled(30, 2)
    frame = pd.DataFrame(np.hstack([true, scores]), columns=["af", "block", "p_af", "p_bbb"])
    options = {"true": "af,block", "multilabel": True}
    wanted = fm.multilabel_roc(true, scores, labels=["af", "block"])
    assert table.roc(frame, score="p_af,p_bbb", **options) == wanted
    with pytest.raises(fm.InputError, match="same order"):
        table.roc(frame, score="p_bbb,p_af", **options)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2", "i8", "u4"])
@pytest.mark.parametrize("lower", [False, True])
def test_rare_labels_have_their_own_figures_without_a_sort(dtype, lower, monkeypatch):
    monkeypatch.setattr(outline, "FEW_SCORES", 0)
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    true = np.where(rng.random((700, 8)) < 0.05, UNKNOWN, rng.random((700, 8)) < 0.07)
    scores = rng.normal(size=true.shape) * [1, 1e-3, 3, 300, 0, 1, 1, 30] + [
        0,
        1,
        0,
        0,
        0,
        5,
        -5,
        0,
    ]
    scores[:, 2], scores[::3, 5] = scores[:, 2].round(), -0.0
    scores = (abs(scores) if dtype.kind == "u" else scores).astype(dtype)
    ends = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    scores[::5, 6], scores[1::5, 6] = ends
    scores[(true[:, 7] == 0) & (scores[:, 7] > 20), 7] = ends[1]
    options = {"ignore_true": UNKNOWN, "lower_is_positive": lower}
    result = fm.multilabel_roc(true, scores, **options)
    names = "auc", "average_precision", "ks", "captured_at_50", "recall_at_fpr(0.1)", "ndcg_at(40)"
    for label in range(8):
        wanted = fm.roc(true[:, label], scores[:, label], **options).figures(*names)
        figures = result.figures(*(f"{name}[{label}]" for name in names))
        assert list(figures.values()) == pytest.approx(list(wanted.values()), rel=1e-14)
    assert not result._sorted
    assert result[2] == fm.roc(true[:, 2], scores[:, 2], **options)


def test_the_scores_of_classes_are_copied_once_and_whole(small_chunks):
    true, scores = np.arange(60) % 3, labelled(60, 3)[1]
    for where in None, true != np.arange(60) % 4:
        given = scores.copy()
        result = fm.multiclass_roc(true, given, where=where)
        given[:] = 0
        assert result[2] == fm.roc(true, scores[:, 2], pos_label=2, one_vs_rest=True, where=where)


def test_logits_give_each_label_its_probabilities(tmp_path):
    true, scores = labelled(50, 3)
    part = fm.multilabel_roc(true, 900 * scores - 400, logits=True)
    (part + part).save(tmp_path / "total")
    wanted = fm.roc(true[:, 1], 900 * scores[:, 1] - 400, logits=True).log_loss()
    assert fm.load(tmp_path / "total")[1].log_loss() == pytest.approx(wanted)
    with pytest.raises(fm.InputError, match="logits"):
        part + fm.multilabel_roc(true, scores)


def test_a_report_names_the_labels_that_averages_leave_out(tmp_path):
    true, scores = labelled(200, 4)
    site = np.repeat(["north", "south"], 100)
    true[:, 0] = true[site == "south", 2] = 0
    fm.multilabel_roc(true, scores, labels=[*"wxyz"], by=site).report(tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text()
    assert "leave out the figures of w that are undefined" in text
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
    cells = {row[0]: row[2:] for row in rows if row}
    south = metrics.roc_auc_score(true[100:, 1::2], scores[100:, 1::2])
    assert cells["south"] == [f"{south:.4f}", "y"]
    assert cells["north"][1] == ""


def test_a_report_of_class_scores_names_the_classes_that_a_group_lacks():
    scores = np.random.default_rng(0).random((12, 3))
    true, by = [0, 1, 2] * 2 + [0, 1] * 3, np.repeat(["all", "two"], 6)
    lines = str(fm.multiclass_roc(true, scores, by=by)).splitlines()
    cells = {line.split()[0]: line.split()[3:] for line in lines if line}
    assert cells["two"][1:] == ["2"]
    assert cells["all"][1:] == []
    assert "leave out" not in str(fm.multiclass_roc(true[:6] * 2, scores, by=by))


def test_the_mean_of_one_label_is_compared_as_that_label_is():
    true, scores = labelled(60, 1)
    noise = np.random.default_rng(1).normal(0, 0.02, scores.shape)
    new, old = (
        fm.multilabel_roc(true, s, clusters=np.arange(60)) for s in (scores, scores + noise)
    )
    for figure in "auc", "average_precision":
        of_label = new.compare(old, f"{figure}[0]").difference
        assert new.compare(old, f"macro.{figure}").difference == pytest.approx(of_label, abs=1e-4)


@pytest.mark.parametrize(
    "names", [("prob_Edema", "new_Lung Opacity"), ("probEdema", "model_lung_opacity")]
)
def test_scores_whose_names_hold_each_others_labels_are_refused(names):
    true, scores = labelled(50, 2)
    labels = ["Lung Opacity", "Edema"]
    frame = pd.DataFrame(np.c_[true, scores], columns=[*labels, *names])
    with pytest.raises(fm.InputError, match="same order"):
        fm.multilabel_roc(frame[labels], frame[[*names]])
    with pytest.raises(fm.InputError, match="same order"):
        table.roc(frame, multilabel=True, true=labels, score=names)
    reordered = table.roc(frame, multilabel=True, true=labels, score=names[::-1])
    assert reordered.auc() == pytest.approx(metrics.roc_auc_score(true, scores[:, ::-1]))


def test_several_models_thresholds_or_cluster_columns_are_refused_with_a_way_out():
    true, scores = labelled(50, 2)
    frame = pd.DataFrame(np.c_[true, scores], columns=["a, l", "b, r", "p a, l", "p b, r"])
    with_commas = table.roc(frame, multilabel=True, true=[*frame][:2], score=[*frame][2:])
    assert with_commas.auc() == pytest.approx(metrics.roc_auc_score(true, scores))
    with pytest.raises(fm.InputError, match=r"for 2 models.*compare"):
        table.roc(frame, multilabel=True, true="a,b", score=["p_a,p_b", "q_a,q_b"])
    for thresholds in [0.5, 0.3], np.array([0.5, 0.3]), {0: 0.5, 1: 0.3}:
        with pytest.raises(fm.InputError, match="scores >="):
            fm.multilabel_confusion(true, scores, threshold=thresholds)
    with pytest.raises(fm.InputError, match="ngroup"):
        fm.multilabel_roc(true, scores, clusters=frame.iloc[:, :2])
