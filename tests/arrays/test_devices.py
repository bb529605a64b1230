"""Tensors that do not lie on the host. No GPU is needed: a subclass says that it is on one."""

import threading

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._arrays import arrays
from fastmetrics._inputs import class_scores

torch = pytest.importorskip("torch")
COPIES = []


class Remote(torch.Tensor):
    """Refuses to be read as CUDA's tensors do, and notes each copy to the host."""

    is_cpu = False
    device = torch.device("cuda")

    def cpu(self):
        COPIES.append((self.numel(), threading.current_thread()))
        return self.as_subclass(torch.Tensor).clone()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("can't convert cuda:0 device type tensor to numpy.")
        return self.cpu().numpy(force=True)

    def __array__(self, *_, **__):
        return self.numpy()


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(class_scores, "SCORE_BYTES", 4000)
    monkeypatch.setattr(arrays, "CHUNK", 500)
    COPIES.clear()


def remote(arguments):
    return {k: v.as_subclass(Remote) if torch.is_tensor(v) else v for k, v in arguments.items()}


def check_pieces(whole):
    assert max(size for size, _ in COPIES) <= whole / 3
    assert {thread for _, thread in COPIES} == {threading.current_thread()}


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("function", [fm.confusion, fm.logits])
@pytest.mark.parametrize("axis", [1, -1])
def test_class_scores_are_copied_in_pieces(function, dtype, axis):
    torch.manual_seed(0)
    scores = torch.randn(6, 1, 301, 5, requires_grad=True).to(dtype)[:, :, :-1].movedim(-1, axis)
    true = torch.randint(-1, 5, (6, 1, 300))
    options = {"class_axis": axis, "ignore_true": -1, "by": torch.arange(6) % 2, "threads": 2}
    given = function(true.as_subclass(Remote), scores.as_subclass(Remote), **remote(options))
    check_pieces(scores.numel())
    expected = function(true, scores, **options)
    assert given == expected
    assert dict(given.groups) == dict(expected.groups)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_every_input_of_a_score_may_be_on_the_device(dtype):
    torch.manual_seed(0)
    inputs = {
        "y_true": torch.rand(40, 100) < 0.3,
        "y_score": torch.randn(100, 40).to(dtype).T,
        "sample_weight": torch.randint(4, (40, 100)),
        "where": torch.rand(40, 100) < 0.9,
    }
    result = fm.roc(**remote(inputs))
    check_pieces(4000)
    assert result == fm.roc(**inputs)


def test_multiclass_roc_and_a_one_hot_truth():
    torch.manual_seed(0)
    true, scores = torch.randint(4, (900,)), torch.randn(900, 4)
    expected = fm.multiclass_roc(true, scores, logits=True)
    on_device = scores.as_subclass(Remote)
    assert fm.multiclass_roc(true.as_subclass(Remote), on_device, logits=True) == expected
    check_pieces(scores.numel())
    one_hot = torch.eye(4)[true].as_subclass(Remote)
    assert fm.logits(one_hot, on_device, class_axis=1) == fm.logits(true, scores, class_axis=1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_several_labels(dtype):
    torch.manual_seed(0)
    inputs = {"y_true": torch.rand(900, 9) < 0.3, "y_score": torch.randn(900, 9).to(dtype)}
    result = fm.multilabel_roc(**remote(inputs))
    check_pieces(900 * 9)
    assert result == fm.multilabel_roc(**inputs)
    alone = fm.roc(*(cells[:, 8] for cells in inputs.values()))
    assert result[8].at(threshold=0.3) == alone.at(threshold=0.3)


def test_a_message_names_the_place_in_the_whole_tensor():
    scores = torch.zeros(3, 400, 5)
    scores[2, 333, 1] = np.nan
    with pytest.raises(fm.InputError, match=r"index \(2, 333\)"):
        fm.logits(np.zeros((3, 400), int), scores.as_subclass(Remote), class_axis=-1)


def test_no_samples_and_no_values():
    assert not fm.confusion(*[torch.zeros(0, 3).as_subclass(Remote)] * 2).n
    with pytest.raises(fm.InputError, match="meta tensor"):
        fm.confusion([0, 1], torch.zeros(2, device="meta"))
