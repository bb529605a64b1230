"""Saved results: every release opens the files of earlier ones, and refuses damage by name."""

import json
import zipfile

import numpy as np
import pytest
from saved_files import KEPT, examples, rewritten

import fastmetrics as fm
from fastmetrics._results.report import report_of


@pytest.mark.slow
@pytest.mark.parametrize(
    "kept", sorted(KEPT.glob("*/*")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_files_of_every_version_and_of_today_open_whole(kept, tmp_path):
    expected = examples()[kept.stem]
    expected.save(tmp_path / "today")
    for path in kept, tmp_path / "today":
        loaded = fm.load(path)
        assert type(loaded) is type(expected)
        assert report_of(loaded + expected).to_dict() == report_of(expected + expected).to_dict()
        assert report_of(loaded).to_dict() == report_of(expected).to_dict()
        if "clusters" in kept.stem:
            figure = "kappa" if isinstance(loaded, fm.Confusion) else "auc"
            assert loaded.interval(figure) == expected.interval(figure)
        with np.load(path, allow_pickle=False) as archive:
            assert json.loads(archive["manifest"].tobytes())["format"] == "fastmetrics"


def test_what_is_not_in_to_dict_survives_too():
    assert fm.load(KEPT / "v1" / "roc.npz").at(threshold=0.3).counts(True).tp == 3
    assert fm.load(KEPT / "v1" / "confusion.npz").kappa("linear") == examples()["confusion"].kappa(
        "linear"
    )
    with pytest.raises(fm.InputError, match="weighted"):
        fm.load(KEPT / "v1" / "confusion_weighted.npz").interval("accuracy")


def of(manifest):
    return manifest["groupings"]["groups"]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("roc", lambda m, a: m.update(version=4), "newer fastmetrics"),
        ("roc", lambda m, a: m.update(format="other"), "another format"),
        ("roc", lambda m, a: m["result"].update(n=99), "total"),
        ("roc", lambda m, a: a.update({"0": a["0"][::-1]}), "out of order"),
        ("roc", lambda m, a: a.update({"0": a["0"].astype(object)}), "type"),
        ("roc", lambda m, a: a.update({"1": a["1"][1:]}), "uneven"),
        ("confusion", lambda m, a: m["result"].update(labels=list(range(1_000_001))), "limit"),
        ("confusion", lambda m, a: a.update({"0": a["0"] + 7}), "out of bounds"),
        ("roc_by", lambda m, a: a.update({of(m)["keys"]: np.array([8, 7, -1])}), "out of order"),
        ("roc_by", lambda m, a: of(m)["columns"]["parts"].clear(), "total"),
        ("roc_by_large", lambda m, a: of(m)["columns"]["piles"][0].update(group=1), "total"),
        ("confusion_by", lambda m, a: of(m)["columns"].update(labels=[0]), "unknown"),
        ("confusion_by", lambda m, a: of(m)["keys"].pop(), "uneven"),
        (
            "v3/multiclass_roc_clusters",
            lambda m, a: m["groupings"]["clusters"]["columns"]["accounts"].reverse(),
            "uneven",
        ),
        ("multiclass_roc", lambda m, a: a.update({"0": a["0"] + 7}), "classes"),
    ],
)
def test_files_that_do_not_hold_together(name, change, message, tmp_path):
    with pytest.raises(fm.InputError, match=f"bad.npz.*{message}"):
        fm.load(rewritten(name, tmp_path / "bad.npz", change))


def test_foreign_truncated_and_oversized_files(tmp_path):
    np.savez(tmp_path / "foreign.npz", x=[1])
    (tmp_path / "cut.npz").write_bytes((KEPT / "v1" / "roc.npz").read_bytes()[:-30])
    with (
        zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive,
        archive.open("manifest.npy", "w") as member,
    ):
        np.lib.format.write_array_header_1_0(
            member, {"descr": "|u1", "fortran_order": False, "shape": (10**13,)}
        )
    for name in "foreign.npz", "cut.npz", "huge.npz", "absent.npz":
        with pytest.raises(fm.InputError, match=name):
            fm.load(tmp_path / name)


def test_a_flipped_bit_in_the_header_of_a_long_array_is_damage(tmp_path):
    fm.roc(np.arange(2000) % 2, np.arange(2000.0)).save(path := tmp_path / "saved.npz")
    whole = path.read_bytes()
    start = whole.index(b"NUMPY")
    for place in range(start, start + 80):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(fm.InputError, match="damaged"):
            fm.load(path)


def test_clusters_of_class_scores_add_and_save_as_columns(tmp_path):
    rng = np.random.default_rng(0)
    true, scores, keys = rng.integers(0, 3, 200), rng.random((200, 3)), np.arange(200) // 3
    first = fm.multiclass_roc(true[:100], scores[:100], clusters=keys[:100])
    second = fm.multiclass_roc(
        true[100:], scores[100:, ::-1], labels=[2, 1, 0], clusters=keys[100:]
    )
    first.save(path := tmp_path / "saved.npz")
    (fm.load(path) + second).save(path)
    with zipfile.ZipFile(path) as archive:
        assert len(archive.namelist()) < 20
    expected = fm.multiclass_roc(true, scores, clusters=keys)
    assert fm.load(path).interval(replicates=50) == expected.interval(replicates=50)


def test_saved_pixels_still_need_clusters_for_an_interval():
    with pytest.raises(fm.InputError, match="pixels"):
        fm.load(KEPT / "v3" / "confusion_pixels.npz").interval("accuracy")
