"""Logits: their ranks and losses against other tools, and results of very many classes."""

import functools
import math
import pickle
import tracemalloc

import dask.array as da
import geo
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, log_softmax, softmax
from sklearn import metrics

import fastmetrics as fm
from fastmetrics import raster
from fastmetrics._results.group_table import interval_parts
from fastmetrics._results.metric import IntervalOptions
from fastmetrics._results.names import figure_of
from fastmetrics._results.result import groups_of

pytestmark = pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")

DTYPES = "float16", "bfloat16", "float32", "float64"


def example(size=300, classes=7, seed=0):
    """Logits with many ties, and some signal."""
    random = np.random.default_rng(seed)
    true = random.integers(classes, size=size)
    logits = random.integers(-6, 6, (size, classes)) / 2
    logits[np.arange(size), true] += 2
    return true, logits


def losses_of(true, logits):
    return -np.take_along_axis(log_softmax(logits, axis=1), true[:, None], 1).ravel()


def ranks_of(true, logits):
    return ((-logits).argsort(axis=1, kind="stable") == true[:, None]).argmax(axis=1)


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.integers(0, 2**32),
    st.sampled_from([2, 3, 33, 257, 2600]),
    st.sampled_from(DTYPES),
    st.sampled_from([0.5, 1, 300]),
    st.booleans(),
)
def test_against_torch_and_scikit_learn(seed, classes, dtype, spread, is_weighted):
    torch = pytest.importorskip("torch")
    random = np.random.default_rng(seed)
    true, logits = example(40, classes, seed)
    tensor = torch.from_numpy(
        logits * spread + random.choice([0, 1], (40, 1)) * random.normal(size=logits.shape)
    ).to(getattr(torch, dtype))
    tensor = tensor.T.contiguous().T if seed % 2 else tensor
    target = torch.from_numpy(np.where(np.arange(40) % 7 == 3, -100, true))
    weights = random.integers(4, size=40) + (np.arange(40) == 0) / 2 if is_weighted else None
    result = fm.logits(target, tensor, class_axis=1, ignore_true=-100, sample_weight=weights)

    used = (target >= 0).numpy() & (weights is None or weights > 0)
    masses = None if weights is None else weights[used]
    losses = torch.nn.functional.cross_entropy(tensor.double(), target, reduction="none").numpy()
    tolerance = 1e-12 if dtype == "float64" else 1e-6
    assert result.log_loss() == pytest.approx(
        np.average(losses[used], weights=masses), abs=tolerance, rel=1e-14
    )
    # scikit-learn gives a tie to the last class, so it gets the classes in reverse.
    backward = classes - 1 - true[used], tensor.double().numpy()[used, ::-1]
    for k in range(1, classes, classes // 4 + 1) if classes > 2 else ():
        share = metrics.top_k_accuracy_score(
            *backward, k=k, labels=range(classes), sample_weight=masses
        )
        assert result.top_k_accuracy(k) == pytest.approx(share)
    predicted = tensor.argmax(1).numpy()[used]
    f1 = metrics.f1_score(true[used], predicted, average="macro", sample_weight=masses)
    assert result.figures("macro.f1")["macro.f1"] == pytest.approx(f1)
    assert result.top_k_accuracy(1) == pytest.approx(result.accuracy())
    assert (result.top_k_accuracy(classes), result.skipped.true_only) == (1, (target < 0).sum())


def test_a_loop_against_torchmetrics():
    torch = pytest.importorskip("torch")
    torchmetrics = pytest.importorskip("torchmetrics")
    torch.manual_seed(0)
    shared = {"num_classes": 40, "ignore_index": -100}
    theirs = {
        "accuracy": torchmetrics.Accuracy("multiclass", **shared),
        "top_k_accuracy(5)": torchmetrics.Accuracy("multiclass", top_k=5, **shared),
        "macro.f1": torchmetrics.F1Score("multiclass", average="macro", **shared),
    }
    perplexity, total = torchmetrics.text.Perplexity(ignore_index=-100), 0
    for length in 1, 9, 30:
        target = torch.randint(30, (4, length))  # ten classes are absent
        logits = torch.randn(4, length, 40) + 3 * torch.eye(40)[target]
        target[0] = -100
        total += fm.logits(target, logits, class_axis=-1, ignore_true=-100)
        perplexity.update(logits, target)
        for metric in theirs.values():
            metric.update(logits.reshape(-1, 40), target.ravel())
    expected = {
        name: float(m.compute()) for name, m in (theirs | {"perplexity": perplexity}).items()
    }
    assert total.figures(*expected) == pytest.approx(expected, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("classes", [2, 300, 70_000])
def test_each_loss_is_precise_for_large_and_masked_logits(dtype, classes):
    torch = pytest.importorskip("torch")
    random = np.random.default_rng(0)
    logits = random.normal(size=(24, classes)) * np.repeat([0, 0.1, 3, 3000], 6)[:, None]
    logits = (logits + random.uniform(-1e4, 1e4, (24, 1)) * (np.arange(24) % 2)[:, None]).clip(
        -1e4, 1e4
    )
    logits[:6, -1] += 11  # equal small terms, whose rounding errors do not cancel
    true = np.where(np.arange(24) % 3, logits.argmax(1), classes - 1)
    logits[::4, : classes // 2] = -np.inf
    true[::4] = classes - 1
    tensor = torch.from_numpy(logits).to(getattr(torch, dtype))
    each = fm.logits(true, tensor, class_axis=1, by=np.arange(24)).groups.column("log_loss")
    np.testing.assert_allclose(each, losses_of(true, tensor.double().numpy()), rtol=0, atol=1e-6)


def test_certain_forecasts():
    sure = np.float32([[0, -np.inf], [40, 0]])
    assert fm.logits([0], sure[:1], class_axis=1).log_loss() == 0
    assert fm.logits([0], sure[1:], class_axis=1).log_loss() == pytest.approx(
        math.exp(-40), 1e-6, 0
    )
    wrong = fm.logits([1, 0], sure, class_axis=1, by=[0, 1])
    assert (wrong + wrong).figures("log_loss", "perplexity") == dict.fromkeys(
        ["log_loss", "perplexity"], math.inf
    )
    assert np.isinf(wrong.groups.column("log_loss")).tolist() == [True, False]
    assert math.isnan(wrong.interval("log_loss").high)
    assert fm.logits([1, 0], sure, class_axis=1, sample_weight=[0, 1]).log_loss() < 1e-9


def test_any_layout_container_and_split_give_one_result(small_chunks):
    true, logits = example(240)
    names = np.array([*"gfedcba"])
    whole = fm.logits(true, logits, class_axis=1)
    of_rows = [
        fm.logits(true[i : i + 7], logits[i : i + 7], class_axis=1) for i in range(0, 240, 7)
    ]
    assert pickle.loads(pickle.dumps(sum(of_rows[::-1]))) == whole
    planes = np.ascontiguousarray(logits.reshape(4, 60, 7).transpose(0, 2, 1))
    assert fm.logits(true.reshape(4, 60), planes, class_axis=1, threads=3) == whole
    assert fm.logits(np.eye(7)[true], da.from_array(logits, (50, 3)), class_axis=-1) == whole
    assert fm.logits(true.astype(float), logits.tolist(), class_axis=1) == whole
    packed = xr.DataArray(np.int8(2 * logits), attrs={"scale_factor": 0.5, "add_offset": 3})
    assert fm.logits(true, packed, class_axis=1) == whole
    assert whole != fm.logits(true, 2 * logits, class_axis=1)
    frame = pd.DataFrame(logits, columns=[f"p_{name}" for name in names])
    for scores, labels in (logits, names), (frame, None), (frame, sorted(names)):
        named = fm.logits(names[true], scores, class_axis=1, labels=labels)
        assert named.figures("log_loss", "top_k_accuracy(3)") == whole.figures(
            "log_loss", "top_k_accuracy(3)"
        )
        assert named.confusion == fm.confusion(names[true], scores, class_axis=1, labels=labels)


def test_skipped_samples_have_no_loss_and_keep_their_groups():
    true, logits = example()
    keys, where = np.arange(300) // 50 * 10**9, np.arange(300) >= 50
    logits[60:70, 3], logits[:9, 0], true[100:150] = np.nan, np.inf, 99
    options = {"by": keys, "where": where, "ignore_true": 99, "ignore_pred": 2, "missing": "skip"}
    result = fm.logits(true, logits, class_axis=1, **options)
    matrix = fm.confusion(true, logits, class_axis=1, **options)
    assert (result.confusion, dict(result.confusion.groups)) == (matrix, dict(matrix.groups))
    used = where & (true != 99) & ~np.isnan(logits).any(1) & (logits.argmax(1) != 2)
    expected = pd.Series(losses_of(true[used], logits[used])).groupby(keys[used]).mean()
    np.testing.assert_allclose(result.groups.column("log_loss"), expected.reindex(result.groups))


@pytest.mark.parametrize("function", [fm.confusion, fm.logits, fm.multiclass_roc])
def test_a_frames_default_names_in_another_order_are_refused(function):
    true, logits = example(classes=3)
    logits += [0, 0.1, 0.2]  # which parts every tie
    frame, labels = pd.DataFrame(logits if function is fm.logits else softmax(logits, 1)), [2, 0, 1]
    name = "top_k_accuracy(1)" if function is fm.multiclass_roc else "accuracy"

    def accuracy(scores):
        return function(true, scores, class_axis=1, labels=labels).figures(name)[name]

    with pytest.raises(fm.InputError, match=r"to_numpy\(\).*rename\(columns=str\)"):
        accuracy(frame)
    assert accuracy(frame.to_numpy()) == np.mean(np.take(labels, logits.argmax(1)) == true)
    assert accuracy(frame.rename(columns=str)) == np.mean(logits.argmax(1) == true)


@pytest.mark.parametrize(
    ("true", "logits", "axis", "words"),
    [
        ([0, 1], [[0, 1], [np.nan, 0]], 1, r"y_logits has a missing value \(NaN.* at index 1"),
        ([0, 1], [[0, 1], [np.inf, 0]], 1, r"y_logits holds \+inf.* at index 1"),
        ([0, 1], [[-np.inf, -np.inf], [0, 1]], 1, "-inf for every class at index 0"),
        ([0, -100], [[0, 1], [1, 0]], 1, "y_true holds -100, but the 2 scores.*`ignore_true`"),
        ([0, 2], [[0, 1], [1, 0]], 1, "y_true holds 2, but the 2 scores"),
        ([0, 1], [[0, 1, 2], [1, 0, 2]], 0, "Use `class_axis=1`"),
        ([0, 1], [[0, 1], [1, 0]], 2, "`class_axis` is 2"),
        ([0, 1], [[0], [1]], 1, "two classes or more"),
    ],
)
def test_bad_input_is_named(true, logits, axis, words):
    with pytest.raises(fm.InputError, match=words):
        fm.logits(np.array(true), np.float32(logits), class_axis=axis)


def test_names_that_can_be_read_in_two_ways_and_a_bad_k():
    with pytest.raises(fm.InputError, match="two ways"):
        fm.logits(["xa"], {"xa": [0.0], "xxa": [1.0]}, class_axis=1)
    with pytest.raises(fm.InputError, match="k is 0"):
        fm.logits(*example(), class_axis=1).figures("top_k_accuracy(0)")


def test_the_intervals_of_all_groups_are_those_of_each():
    true, logits = example()
    keys = np.arange(300) // 23  # the last group has one sample
    logits[0, true[0]] = -np.inf
    result = fm.logits(true, logits, class_axis=1, by=keys)
    for name in "log_loss", "perplexity", "top_k_accuracy(2)":
        parts = interval_parts(result, figure_of(result, name), IntervalOptions())
        columns = groups_of(result).columns(list(parts.values()))
        each = [group.interval(name)[1:] for group in result.groups.values()]
        np.testing.assert_allclose(np.transpose(columns), each)
    weighted = fm.logits(true, logits, class_axis=1, by=keys, sample_weight=keys / 7 + 1)
    with pytest.raises(fm.InputError, match="weighted"):
        weighted.check("each.log_loss.high<9")


def test_intervals_of_independent_samples():
    true, logits = example()
    result, losses = fm.logits(true, logits, class_axis=1), losses_of(true, logits)
    loss, perplexity = result.interval("log_loss"), result.interval("perplexity")
    assert loss.se == pytest.approx(losses.std(ddof=1) / math.sqrt(300))
    assert perplexity[2:] == pytest.approx(np.exp(loss[2:]))
    hits = fm.confusion(np.ones(300, bool), ranks_of(true, logits) < 3)
    assert result.interval("top_k_accuracy(3)") == pytest.approx(hits.interval("accuracy"))
    drawn = result.interval("top_k_accuracy(3)", method="bootstrap")
    assert drawn.se == pytest.approx(hits.interval("accuracy").se, rel=0.1)
    assert result.interval("macro.f1", replicates=50) == result.confusion.interval(
        "macro.f1", replicates=50
    )
    with pytest.raises(fm.InputError, match="each sample's loss"):
        result.interval("log_loss", method="bootstrap")
    with pytest.raises(fm.InputError, match="weighted"):
        fm.logits(true, logits, class_axis=1, sample_weight=losses).interval("log_loss")


@pytest.mark.parametrize(("size", "signal"), [(30, 0), (30, 6), (200, 3), (200, 8)])
def test_the_interval_of_the_loss_holds_the_truth(size, signal):
    logits = np.random.default_rng(0).normal(0, 2, (200 * size, 20))
    logits[:, 0] += signal
    true, keys = np.zeros(len(logits), int), np.arange(len(logits)) // size
    result = fm.logits(true, logits, class_axis=1, by=keys)
    ends = np.array([part.interval("log_loss")[2:] for part in result.groups.values()])
    assert np.mean((ends[:, 0] <= result.log_loss()) & (result.log_loss() <= ends[:, 1])) >= 0.9


def test_clusters_are_drawn_whole_and_pair_two_models():
    true, logits = example(1200)
    logits[np.arange(1200), true] += np.random.default_rng(0).normal(0, 2, 60).repeat(20)
    keys = np.arange(1200) // 20
    first, second = (fm.logits(true, x, class_axis=1, clusters=keys) for x in (logits, logits / 2))
    means = [losses_of(true, x).reshape(60, 20).mean(1) for x in (logits, logits / 2)]
    assert first.interval("log_loss").se == pytest.approx(means[0].std() / 60**0.5, rel=0.1)
    assert first.interval("top_k_accuracy(1)") == pytest.approx(first.interval("accuracy"))
    difference, gaps = first.compare(second, "log_loss").difference, means[0] - means[1]
    assert difference[:2] == pytest.approx((gaps.mean(), gaps.std() / 60**0.5), rel=0.1)


def test_a_total_grows_with_neither_its_samples_nor_its_classes_squared():
    true, logits = example(64, 60_000)
    step = functools.partial(fm.logits, true, logits.astype("f4"), class_axis=1, threads=1)
    batch = step()
    tracemalloc.start()
    total = step() + sum(batch for _ in range(3000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6
    assert (total.n, total.log_loss()) == (3001 * 64, pytest.approx(batch.log_loss()))


@pytest.mark.parametrize("kind", ["tif", "npy", "points", "another grid"])
def test_bands_of_logits(kind, cli):
    true, logits = example(24 * 20, 3)
    logits[5, 1] = np.nan
    codes, bands = np.uint8([7, 3, 5])[true].reshape(24, 20), logits.T.reshape(3, 24, 20)
    files, options = [geo.raster("t.tif", codes), geo.raster("s.tif", bands, blockysize=2)], {}
    if kind == "npy":
        files, options = ["t.npy", "s.npy"], {"missing": "skip"}
        np.save("t.npy", codes), np.save("s.npy", bands)
    elif kind == "points":
        places = geo.centres(*divmod(np.arange(codes.size), 20))
        files[0], options = (
            geo.vector("t.gpkg", places, code=codes.ravel()),
            {"true": "code", "unweighted": True},
        )
    elif kind == "another grid":
        files[1], options = (
            geo.raster("s.tif", np.pad(bands, [(0, 0), (0, 3), (0, 2)])),
            {"align": "true"},
        )
    result = raster.confusion(*files, argmax=True, logits=True, labels="7,3,5", **options)
    assert result == fm.logits(
        codes.ravel(), logits, class_axis=1, labels=[7, 3, 5], missing="skip"
    )


def test_the_command(cli):
    true, logits = example()
    pd.DataFrame(logits).add_prefix("s").assign(
        t=true, g=true % 2, h=true // 3, y=true == 0
    ).to_csv("a.csv")
    of_classes = "a.csv", "--true", "t", "--class-scores", "s0,s1,s2,s3,s4,s5,s6", "--logits"
    losses = losses_of(true, logits)
    data = cli.json("confusion", *of_classes, "--slice", "g", "--slice", "h", "--save", "a.npz")
    assert data["overall"]["log_loss"] == pytest.approx(losses.mean())
    by_slice = {tuple(group["group"].values()): group["overall"] for group in data["groups"]}
    assert by_slice["h", "2"]["log_loss"] == pytest.approx(losses[true == 6].mean())
    ran = cli("merge", "a.npz", "--require", "top_k_accuracy(2)>0.99", "--html", "a.html")
    assert ran.status == 1
    assert all(title in ran.out for title in ("Top-5 accuracy", "Perplexity"))
    data = cli.json("roc", *of_classes, "--calibration")
    assert data["overall"]["log_loss"] == pytest.approx(losses.mean())
    data = cli.json("roc", "a.csv", "--true", "y", "--score", "s0", "--logits", "--calibration")
    assert data["overall"]["brier"] == pytest.approx(
        np.mean((expit(logits[:, 0]) - (true == 0)) ** 2)
    )
    cli.refuses("confusion", "a.csv", "--true", "t", "--pred", "g", "--logits", saying="--logits")


def test_a_score_of_logits_has_the_calibration_of_its_sigmoid(tmp_path):
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, 600).round(1)
    true, keys = random.random(600) < expit(logits), np.arange(600) % 3
    options = {"by": keys, "clusters": np.arange(600) // 6}
    given, expected = (
        fm.roc(true, logits, logits=True, **options),
        fm.roc(true, expit(logits), **options),
    )
    given.save(tmp_path / "a")
    given, expected = fm.load(tmp_path / "a") + given, expected + expected
    for name in "log_loss", "brier", "ece", "ece(7)":
        assert given.interval(name, replicates=30) == pytest.approx(
            expected.interval(name, replicates=30)
        )
        assert given.groups.column(name) == pytest.approx(expected.groups.column(name))
    assert given.groups[1].brier_parts() == pytest.approx(expected.groups[1].brier_parts())
    np.testing.assert_allclose(given.reliability(), expected.reliability())
    with pytest.raises(fm.InputError, match="Only one of the results has `logits`"):
        given + expected
    with pytest.raises(fm.InputError, match="`logits=True`"):
        fm.roc(true, logits).log_loss()


def test_huge_logits_keep_their_order_and_a_finite_loss():
    torch = pytest.importorskip("torch")
    random = np.random.default_rng(0)
    logits = random.uniform(-1e4, 1e4, 500).astype("f4")
    true = logits + random.normal(0, 3000, 500) > 0
    tensors = torch.from_numpy(logits).double(), torch.from_numpy(true).double()
    loss = torch.nn.functional.binary_cross_entropy_with_logits(*tensors).item()
    of_two = fm.multiclass_roc(true * 1, np.column_stack([0 * logits, logits]), logits=True)
    for result in fm.roc(true, logits, logits=True), of_two, of_two[0], of_two + of_two:
        assert result.auc() == pytest.approx(metrics.roc_auc_score(true, logits), abs=1e-12)
        assert result.log_loss() == pytest.approx(loss, abs=1e-6)
        assert result.interval("log_loss", replicates=20).high < math.inf
    test = fm.compare(true, logits, logits / 2, "log_loss", logits=True, replicates=20)
    assert test.difference.value == pytest.approx(loss / 2, rel=1e-3)


@pytest.mark.parametrize("spread", [1, 2000])
def test_class_scores_of_logits(spread):
    true, logits = example(classes=4)
    logits *= spread
    logits[true != 3, 3] = -np.inf
    result, shares = fm.multiclass_roc(true, logits, logits=True, by=true % 2), softmax(logits, 1)
    assert result.log_loss() == pytest.approx(losses_of(true, logits).mean(), abs=1e-9)
    assert result.groups[1].log_loss() == pytest.approx(
        losses_of(true, logits)[true % 2 == 1].mean()
    )
    assert result.top_k_accuracy(2) == np.mean(ranks_of(true, logits) < 2)
    of_shares = fm.multiclass_roc(true, shares, by=true % 2)
    assert result.figures("brier", "ece(7)") == pytest.approx(of_shares.figures("brier", "ece(7)"))
    with pytest.raises(fm.InputError, match="Only one of the results has `logits`"):
        result + of_shares


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("by", [None, np.arange(300) % 2])
def test_probabilities_are_refused_and_their_logarithms_taken(dtype, by):
    torch = pytest.importorskip("torch")
    true, logits = example()
    probabilities = torch.tensor(softmax(logits, axis=1)).to(getattr(torch, dtype))
    with pytest.raises(fm.InputError, match=r"holds probabilities.*logarithm"):
        fm.multiclass_roc(true, probabilities, logits=True, by=by)
    true[:20], probabilities[:20] = -100, 0  # padding
    options = {"class_axis": -1, "ignore_true": -100, "by": by}
    with pytest.raises(fm.InputError, match=r"y_logits holds probabilities.*logarithm"):
        fm.logits(true, probabilities, **options)
    loss = fm.logits(true, probabilities.log(), **options).log_loss()
    assert loss == pytest.approx(losses_of(true[20:], logits[20:]).mean(), rel=0.01)


@pytest.mark.parametrize(
    "logits",
    [
        np.zeros((50, 4)),
        np.full((50, 4), 0.25),
        np.eye(20),
        np.array([[0.3, 0.7]]),
        np.array([[0.1, 0.7, 0.2], [0.5, 0.4, 0.1], [0.0, 0.1, 0.9]]),
        np.random.default_rng(0).normal(0.1, 1e-4, (50, 10)),  # an untrained layer's bias
        np.random.default_rng(0).random((50, 2)),
    ],
)
def test_logits_that_only_resemble_probabilities_are_taken(logits):
    true = np.arange(len(logits)) % 2
    loss = fm.logits(true, logits, class_axis=-1).log_loss()
    assert loss == pytest.approx(losses_of(true, logits).mean())
