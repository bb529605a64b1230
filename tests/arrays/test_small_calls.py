"""The short way for small calls gives what the general path does: results, warnings and errors."""

import contextlib
import inspect
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastmetrics as fm
from fastmetrics import _api
from fastmetrics._confusion import base
from fastmetrics._errors import collect_warnings
from fastmetrics._inputs import class_scores
from fastmetrics._logits import small as short_logits

torch = pytest.importorskip("torch")


@contextlib.contextmanager
def general_path_only():
    short_ways = "small_confusion", "small_logits", "small_roc"
    with mock.patch.multiple(_api, **dict.fromkeys(short_ways, lambda *_: None)):
        yield


def short_way_only():
    return mock.patch.object(_api, "Arrays", side_effect=AssertionError("the general path ran"))


def pick(random, *choices):
    """One of the choices, and the first more often than all the others."""
    return choices[0] if random.random() < 0.6 else choices[random.integers(len(choices))]


def in_container(random, values):
    """The same values, in memory that is laid out or owned in another way."""
    return pick(
        random,
        lambda: values,
        lambda: torch.from_numpy(values.copy()),
        lambda: torch.from_numpy(np.asfortranarray(values)),
        lambda: np.repeat(values, 2, axis=0)[::2],
        lambda: values[::-1].copy()[::-1],
        lambda: np.frombuffer(b"0" + values.tobytes(), values.dtype, offset=1).reshape(
            values.shape
        ),
        lambda: values.astype(values.dtype.newbyteorder()),
        lambda: np.ma.array(values, mask=random.random(values.shape) < 0.1),
    )()


def spoiled(random, values, *odd_values):
    """Now and then, put one of some values in a few places."""
    if random.random() < 0.15:
        odd = np.array(random.choice(odd_values))
        with np.errstate(invalid="ignore"):
            values[random.random(values.shape) < 0.2] = odd.astype(values.dtype)
    return values


def shape_of_samples(random):
    return pick(random, (300,), (1,), (2,), (7,), (1030,), (5000,), (0,), (9, 1), (1, 9), (3, 4, 5))


def rare_options(random, shape, **more):
    """Now and then, one argument that the short way must notice."""
    size, keys = np.prod(shape), random.integers(3, size=shape)
    options = [
        ("by", keys),
        ("clusters", keys),
        ("sample_weight", np.arange(size).reshape(shape) % 3 / 2),
        ("where", keys > 0),
        *(("missing", missing) for missing in ("skip", "drop", keys > 0)),
        *(("threads", threads) for threads in (1, 3, 0, "many")),
        *(("ignore_true", value) for value in (257, 1.0, True, "a", [0, 2], 2**70, -(2**63))),
        *((name, value) for name, values in more.items() for value in values),
    ]
    return dict([options[random.integers(len(options))]]) if random.random() < 0.2 else {}


def confusion_call(random, classes):
    shape = shape_of_samples(random)
    values = pick(random, np.arange(classes), np.arange(1, classes + 1), np.arange(0, classes, 3))
    true, pred = random.choice(values, (2, *shape))
    if random.random() < 0.1:  # masks that mark their foreground in different ways
        true, pred = true % 2, pred % 2 * pick(random, 255, 65_535)
    true = np.sort(true) if random.random() < 0.2 else true
    ignored = pick(random, None, -100, -100, 255, 0, 1)
    if ignored is not None:
        true[random.random(shape) < pick(random, 0.3, 0, 1)] = ignored
    true, pred = (spoiled(random, side, -1, -100, 255, 4096, -(2**63)) for side in (true, pred))
    true_type, pred_type = pick(random, "ll", "ll", "BB", "??", "l?", "Ll")
    pred = pred.astype(pred_type)
    labels = pick(
        random,
        pick(random, None, range(classes)),
        list(range(classes + 1)),
        range(classes, -1, -1),
        range(1, classes + 1),
        [0, *range(classes, 0, -1)],
        [False, True],
        ["a", "b"],
        [],
    )
    options = {"labels": labels, "ignore_true": ignored}
    if classes <= 300 and np.prod(shape) <= 300 and random.random() < 0.4:
        axis = int(random.integers(-len(shape) - 1, len(shape) + 1))
        scores = random.integers(-3, 4, (*shape, classes)).astype(pick(random, "f", "d", "e"))
        pred = np.moveaxis(spoiled(random, scores, np.nan, np.inf), -1, axis).copy()
        options["class_axis"] = pick(random, axis, axis, 0, 5, True)
    elif random.random() < 0.05:
        pred = pick(random, pred[1:], pred.T, pred[..., None])
    if true_type + pred_type != "ll":  # the general path compiles anew for each combination
        return partial(fm.confusion, true.astype(true_type), pred, **options)
    options |= rare_options(random, shape, ignore_pred=[0], background=[0])
    arrays = (in_container(random, side) for side in (true, pred))
    return partial(fm.confusion, *arrays, **options)


def logits_call(random, classes):
    shape, classes = pick(random, (30,), (1,), (0,), (9, 1), (3, 4, 5)), min(classes, 300)
    true, ignored = random.integers(classes, size=shape), pick(random, None, -100, -100, 0)
    if ignored is not None:
        true[random.random(shape) < pick(random, 0.3, 0, 1)] = ignored
    true = spoiled(random, true, -1, classes, -(2**63))
    logits = random.integers(-3, 4, (*shape, classes)).astype(pick(random, "f", "d", "e"))
    is_odd = spoiled(random, np.zeros(shape), np.nan, np.inf, -np.inf)
    logits[..., -1] += is_odd.astype(logits.dtype)
    axis = int(random.integers(-len(shape) - 1, len(shape) + 1))
    logits = np.moveaxis(logits, -1, axis).copy()
    labels = pick(random, None, range(classes), range(classes + 1), range(classes)[::-1])
    options = {"class_axis": axis, "labels": labels, "ignore_true": ignored}
    options |= rare_options(random, shape, ignore_pred=[0], background=[0])
    return partial(fm.logits, in_container(random, true), in_container(random, logits), **options)


def roc_call(random, _):
    shape = shape_of_samples(random)
    true = (random.random(shape) < pick(random, 0.3, 0, 1)).astype(int)
    ignored = pick(random, None, None, -100, 255, 0, 1)
    if ignored is not None:
        true[random.random(shape) < pick(random, 0.3, 0, 1)] = ignored
    true = spoiled(random, true, -1, 2, -(2**63)).astype(pick(random, *"l?Bfd"))
    true = spoiled(random, true, 0.5, np.nan)
    scores = random.random(shape) - pick(random, 0.5, 0, 0, 1)
    scores = scores.round(pick(random, 17, 1, 0)).astype(pick(random, *"fdde"))
    scores = spoiled(random, scores, np.nan, -np.nan, np.inf, -np.inf, -0.0)
    scores = scores.T[1:] if random.random() < 0.05 else scores
    options = {"ignore_true": ignored, "lower_is_positive": pick(random, False, True)}
    more = {"pos_label": [1, True, 0, "1"], "ignore_score": [0]}
    more |= {"one_vs_rest": [True], "logits": [True]}
    options |= rare_options(random, shape, **more)
    return partial(fm.roc, in_container(random, true), in_container(random, scores), **options)


def described(result):
    """What a result holds, with the types of its labels, and some of what is read off it."""
    copy = pickle.loads(pickle.dumps(result))
    common = result.n, result.skipped, result._by_pixel, result._group_columns
    common += (result._clusters is None, sorted(vars(copy)))
    if isinstance(result, fm.Logits):
        common += (result.top_k_accuracy(2), f"{result.log_loss():.12g}")
    if isinstance(result, fm.Confusion):
        cells = [column.tolist() for column in copy._cells[1:]]
        return repr((common, result._legend, result._basis, result.accuracy(), cells))
    curve = [(axis.dtype, axis.tobytes()) for axis in copy.curve()]
    return common, repr((result._target, result._threads, result.positives, result.auc())), curve


def outcomes(calls):
    """What each call gives and what the total is then, or the error; and the warnings."""
    total, seen = 0, []
    for call in calls:
        with collect_warnings() as warnings:
            try:
                result = call()
                seen.append(described(result))
                total += result
                seen.append(described(total))
            except fm.InputError as error:
                seen.append(str(error))
        seen.append(warnings)
    return seen


@st.composite
def loops(draw):
    """Some calls whose results are added up."""
    make = draw(st.sampled_from([confusion_call, logits_call, roc_call]))
    classes = draw(st.sampled_from([2, 3, 10, 16, 17, 64, 65, 300, 5000]))
    seeds = draw(st.lists(st.integers(0, 2**32), min_size=1, max_size=5, unique=True))
    return [make(np.random.default_rng(seed), classes) for seed in seeds]


@pytest.mark.slow
@settings(max_examples=200)
@given(loops())
def test_both_ways_agree_on_a_sequence_of_calls(calls):
    with general_path_only():
        expected = outcomes(calls)
    assert outcomes(calls) == expected


@pytest.mark.slow
@settings(max_examples=10)
@given(st.lists(loops(), min_size=4, max_size=4))
def test_both_ways_agree_from_several_threads(sequences):
    with general_path_only():
        expected = list(map(outcomes, sequences))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(outcomes, sequences * 2)) == expected * 2
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "function"),
    [(confusion_call, fm.confusion), (logits_call, fm.logits), (roc_call, fm.roc)],
)
def test_the_random_calls_use_every_argument_and_often_take_the_short_way(make, function):
    calls = [make(np.random.default_rng(seed), 3) for seed in range(600)]
    arguments = set(list(inspect.signature(function).parameters)[2:])
    assert {name for call in calls for name in call.keywords} == arguments
    short = 0
    with short_way_only():
        for call in calls:
            with contextlib.suppress(AssertionError, fm.InputError):
                call()
                short += 1
    assert short > len(calls) / 5


def usual_calls():
    random = np.random.default_rng(0)
    true, pred = random.integers(10, size=(2, 131_072))
    target = torch.from_numpy(np.where(pred[:256] == 0, -100, true[:256]))
    logits = torch.from_numpy(random.standard_normal((256, 1000), np.float32)).requires_grad_()
    images = true[:256].reshape(4, 8, 8), random.random((4, 10, 8, 8), np.float32)
    return {
        "arrays": partial(fm.confusion, true, pred),
        "a late class": partial(fm.confusion, np.sort(true * 7), np.sort(pred)),
        "bytes": partial(fm.confusion, true[:999].astype("B"), pred[:999], ignore_true=255),
        "booleans": partial(fm.confusion, true[:99] > 4, pred[:99] > 4),
        "a list of labels": partial(fm.confusion, true + 1, pred + 1, labels=[*range(10, 0, -1)]),
        "tensors": partial(
            fm.confusion, target, target.abs(), labels=range(1000), ignore_true=-100
        ),
        "logits": partial(fm.confusion, target, logits, class_axis=-1, ignore_true=-100),
        "bfloat16": partial(fm.confusion, target.abs(), logits.bfloat16(), class_axis=1),
        "a vocabulary": partial(fm.confusion, true[:9] * 5000, pred[:9], labels=range(50_257)),
        "its logits": partial(fm.confusion, true[:9], random.random((9, 50_257)), class_axis=1),
        "images": partial(fm.confusion, *images, class_axis=1, labels=range(10)),
        "scores": partial(fm.roc, true[:32_768] > 4, random.standard_normal(32_768)),
        "scores in tensors": partial(fm.roc, (target > 4).float(), logits[:, 0], pos_label=1),
        "ignored scores": partial(fm.roc, target.clamp(max=1), logits[:, 0], ignore_true=-100),
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", usual_calls())
def test_a_usual_call_takes_the_short_way(name):
    call = usual_calls()[name]
    with general_path_only():
        expected = outcomes([call])
    with short_way_only():
        assert outcomes([call]) == expected
        assert call().n


@pytest.mark.parametrize(("white", "is_refused"), [(255, True), (254, False)])
def test_masks_whose_foregrounds_differ_are_still_refused(white, is_refused):
    mask = np.arange(200) % 2
    with pytest.raises(fm.InputError, match="foreground") if is_refused else short_way_only():
        assert fm.confusion(mask, mask * white).labels == (0, 1, white)


def test_an_ignored_value_that_a_cast_has_wrapped_is_still_refused():
    true = np.array([0, 1, -100]).astype(np.uint8)
    with pytest.raises(fm.InputError, match="Ignore 156 instead"):
        fm.confusion(true, true, ignore_true=-100)


def test_a_loop_over_a_vocabulary_joins_its_steps_seldom():
    true, pred = np.random.default_rng(0).integers(50_257, size=(2, 200, 256))
    with mock.patch.object(base, "add_matrices", wraps=base.add_matrices) as join:
        total = sum(map(partial(fm.confusion, labels=range(50_257)), true, pred))
        assert total.accuracy() == (true == pred).mean()
    assert join.call_count == 1


@pytest.mark.parametrize("function", [fm.confusion, fm.roc])
def test_a_result_outlives_changes_to_its_inputs_and_to_its_total(function):
    true, pred = np.array([0, 1, 1, 0]), np.array([0, 1, 0, 0], "d" if function is fm.roc else "l")
    expected = function(true.tolist(), pred.tolist())
    total = first = function(true, pred)
    true[:], pred[:] = 1, 0
    total += function(true, pred)
    assert (first, total.n) == (expected, 8)


@pytest.mark.parametrize("function", [fm.confusion, fm.roc])
def test_a_bad_number_of_threads_in_the_environment_is_refused(function, monkeypatch):
    monkeypatch.setenv("FASTMETRICS_THREADS", "many")
    with pytest.raises(fm.InputError, match="FASTMETRICS_THREADS"):
        function(np.array([0, 1]), np.array([0, 1], "d" if function is fm.roc else "l"))


@pytest.mark.slow
@pytest.mark.parametrize("classes", [64, 65, 1000])
@pytest.mark.parametrize("samples", [4000, 4200, 6000])
def test_the_scores_of_a_batch_are_read_once(samples, classes, monkeypatch):
    spy = mock.Mock(wraps=class_scores._first_largest)
    monkeypatch.setattr(class_scores, "_first_largest", spy)
    true = np.arange(samples) % classes
    assert fm.confusion(true, np.eye(classes, dtype="f4")[true], class_axis=1).accuracy() == 1
    assert sum(len(call.args[0]) for call in spy.call_args_list) == samples


def test_the_short_way_reads_no_logits_that_it_cannot_count(monkeypatch):
    spy = mock.Mock(wraps=short_logits.read_logits)
    monkeypatch.setattr(short_logits, "read_logits", spy)
    for samples in 4000, 6000:
        true = np.arange(samples) % 100
        assert fm.logits(true, np.eye(100, dtype="f4")[true], class_axis=1).accuracy() == 1
    assert [len(call.args[0]) for call in spy.call_args_list] == [4000]
