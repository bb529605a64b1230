"""Logits: a score for each class, of which the first largest is the prediction."""

import functools

import numpy as np
import pytest
from contest import SCALE, US, contest, size

import fastmetrics as fm
from fastmetrics._threads import in_order, thread_count

READING, IDIOM, TORCH = "only reading them", "`argmax` and np.bincount", "torchmetrics"
PLAIN_TORCH = "torch's `max` and `bincount`"


def contenders(shape, axis):
    rng, classes = np.random.default_rng(0), shape[axis]
    logits = rng.standard_normal(shape, np.float32)
    target = rng.integers(classes, size=np.delete(shape, axis))
    threads = thread_count(None)

    def read():
        list(in_order(np.max, np.array_split(logits.reshape(-1).view(np.int32), threads), threads))

    def idiom():
        cells = (target * classes + logits.argmax(axis)).ravel()
        return np.bincount(cells, minlength=classes**2).reshape(classes, classes)

    def plain_torch():
        torch = pytest.importorskip("torch")
        cells = torch.from_numpy(target) * classes + torch.from_numpy(logits).max(axis).indices
        return cells.ravel().bincount(minlength=classes**2).reshape(classes, classes).numpy()

    @functools.cache
    def on_tensors():
        metric = pytest.importorskip("torchmetrics.functional").confusion_matrix
        tensor = pytest.importorskip("torch").from_numpy
        data = tensor(logits).movedim(axis, 1), tensor(target)
        return functools.partial(
            metric, *data, "multiclass", num_classes=classes, validate_args=False
        )

    return {
        US: lambda: fm.confusion(target, logits, class_axis=axis).matrix,
        READING: read,
        IDIOM: idiom,
        PLAIN_TORCH: plain_torch,
        TORCH: lambda: on_tensors()().numpy(),
    }


def image_rows():
    return size(8 * 512 * 1024) // (8 * 1024)


@contest(
    "8 × 19 × 512 × 1024 float32 logits",
    {READING: 1 / 2.5, IDIOM: None, PLAIN_TORCH: None, TORCH: None},
    megabytes=32,
    rounds=5,
)
def test_class_planes(folder):
    return contenders((8, 19, image_rows(), 1024), 1)


@contest(
    "The same logits with the classes last", {IDIOM: 2, PLAIN_TORCH: None, TORCH: None}, rounds=5
)
def test_classes_last(folder):
    return contenders((8, image_rows(), 1024, 19), -1)


@contest("50,000 × 1,000 float32 logits", {IDIOM: 1.2, PLAIN_TORCH: None, TORCH: None})
def test_many_classes(folder):
    return contenders((size(50_000), 1000), 1)


THREE_CALLS = "torch's `argmax`, `topk` and `cross_entropy`"
OF_LOGITS = "accuracy", "top_k_accuracy(5)", "log_loss"


def tokens(rows, dtype):
    """Logits of a vocabulary, in which the true token ties with no other."""
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    logits = torch.empty(max(int(rows * SCALE), 16), 50_257, dtype=getattr(torch, dtype))
    target = torch.randint(50_257, (len(logits),))
    logits.uniform_(-8, 8)[range(len(logits)), target] = torch.tensor(
        [9.0, 2.0], dtype=logits.dtype
    )[target % 2]
    return target, logits


def check_loss(target, logits):
    """Compare with float64, since the loss that torch is timed for has only its logits' digits."""
    loss = pytest.importorskip("torch").nn.functional.cross_entropy
    parts = zip(logits.split(64), target.split(64), strict=True)
    total = sum(loss(part.double(), true, reduction="sum").item() for part, true in parts)
    ours = fm.logits(target, logits, class_axis=1).log_loss()
    assert ours == pytest.approx(total / len(target), abs=1e-6)


def of_tokens(rows, dtype):
    torch, (target, logits) = pytest.importorskip("torch"), tokens(rows, dtype)
    check_loss(target, logits)

    def three_calls():
        shares = logits.argmax(1) == target, (logits.topk(5).indices == target[:, None]).any(1)
        loss = torch.nn.functional.cross_entropy(logits, target)
        return [*(hits.double().mean().item() for hits in shares), loss.item()]

    return {
        US: lambda: list(fm.logits(target, logits, class_axis=1).figures(*OF_LOGITS).values()),
        THREE_CALLS: three_calls,
    }


def without_loss(figures):
    """The figures that `check_loss` does not compare."""
    return figures[:2]


@contest(
    "Accuracy, top-5 and log loss of 4,096 × 50,257 float32 logits",
    {THREE_CALLS: 7},
    megabytes=32,
    rounds=3,
    compared=without_loss,
)
def test_a_language_model(folder):
    return of_tokens(4096, "float32")


@contest("The same in bfloat16", {THREE_CALLS: 7}, megabytes=32, rounds=3, compared=without_loss)
def test_a_language_model_in_bfloat16(folder):
    return of_tokens(4096, "bfloat16")


@contest("A total of ten such batches", {"one batch": 1 / 11}, megabytes=32, rounds=3)
def test_a_total_of_a_language_model(folder):
    target, logits = tokens(4096, "bfloat16")

    def total(steps):
        batches = (fm.logits(target, logits, class_axis=1) for _ in range(steps))
        return list(sum(batches).figures(*OF_LOGITS).values())

    return {US: lambda: total(10), "one batch": lambda: total(1)}


@contest("Accuracy, top-5 and log loss of 100 batches of 256 × 1,000 logits", {TORCH: None})
def test_steps_of_logits(folder):
    torch, torchmetrics = map(pytest.importorskip, ("torch", "torchmetrics"))
    torch.manual_seed(0)
    target, logits = torch.randint(1000, (256,)), torch.randn(256, 1000)
    logits[range(256), target] += 3
    check_loss(target, logits)

    def ours():
        total = sum(fm.logits(target, logits, class_axis=1) for _ in range(100))
        return list(total.figures(*OF_LOGITS).values())[:2]

    def theirs():
        top = [
            torchmetrics.Accuracy("multiclass", num_classes=1000, top_k=k, validate_args=False)
            for k in (1, 5)
        ]
        loss = torchmetrics.MeanMetric()
        for _ in range(100):
            loss.update(torch.nn.functional.cross_entropy(logits, target))
            for metric in top:
                metric.update(logits, target)
        return [metric.compute().item() for metric in top]

    return {US: ours, TORCH: theirs}
