"""NIfTI files that nibabel wrote."""

from pathlib import Path

import geo
import nibabel
import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics import raster

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TRUE, PRED = np.random.default_rng(0).integers(0, 3, (2, 5, 6, 7), "u1")
AFFINE = np.array([[0.8, 0, 0, -90], [0, 0.8, 0, -120], [0, 0, 2.5, 30], [0, 0, 0, 1]])


def save(path, voxels, affine=AFFINE, dtype=None, kind=nibabel.Nifti1Image):
    Path(path).parent.mkdir(exist_ok=True)
    nibabel.save(kind(voxels, affine, dtype=dtype or voxels.dtype), path)
    return path


def counts(result):
    return result.labels, result.matrix.tolist(), result.skipped


@pytest.fixture(autouse=True)
def truth(cli, small_chunks):
    save("true.nii.gz", TRUE)


def test_volumes_with_a_mask_zones_and_a_remap():
    mask, zones = np.random.default_rng(1).integers(0, 2, (2, *TRUE.shape), "i2")
    np.save("zones.npy", zones)
    pred = save("pred.nii", PRED + 10, dtype=">i2", kind=nibabel.Nifti2Image)
    options = {"mask": save("mask.nii", mask), "zones": "zones.npy", "remap_pred": "10=0,11=1,12=2"}
    got = raster.confusion("true.nii.gz", pred, **options)
    expected = fm.confusion(TRUE, PRED, where=mask > 0, by=zones)
    assert [counts(got.groups[z]) for z in (0, 1)] == [counts(expected.groups[z]) for z in (0, 1)]


def test_cases_pair_by_name_in_any_format(cluster):
    for name, case in ("a.1", np.s_[:2]), ("b", np.s_[2:]):
        save(f"t/{name}.nii.gz", TRUE[case])
    save("p/a.1.nii", PRED[:2])
    np.save("p/b.npy", PRED[2:])
    for scheduler in None, cluster:
        got = raster.confusion("t", "p", by_tile=True, scheduler=scheduler)
        assert counts(got) == counts(fm.confusion(TRUE, PRED))
        assert counts(got.groups["a.1"]) == counts(fm.confusion(TRUE[:2], PRED[:2]))


def test_a_flipped_or_resampled_pair_is_refused(cli):
    image = nibabel.Nifti1Image(PRED, AFFINE)
    nibabel.save(image.slicer[::-1], "flipped.nii")
    nibabel.save(image.slicer[::2], "coarse.nii")
    save("stretched.nii", PRED, AFFINE @ np.diag([1, 1, 1.1, 1]))
    for name, words in ("flipped.nii", "LAS"), ("coarse.nii", "1.6"), ("stretched.nii", "2.75"):
        cli.refuses("confusion", "true.nii.gz", name, saying=[name, "different grids", words])
    cli.refuses("confusion", "true.nii.gz", "true.nii.gz", "--mask=flipped.nii", saying="grids")
    got = raster.confusion("true.nii.gz", "flipped.nii", align="pixels")
    assert counts(got) == counts(fm.confusion(TRUE, PRED[::-1]))


@pytest.mark.slow
def test_a_scale_is_applied():
    scores = np.random.default_rng(2).random((*TRUE.shape, 3))
    image = nibabel.load(save("score.nii", scores[..., 0], dtype="i2"))
    classes = nibabel.load(save("classes.nii.gz", PRED + 0.0, dtype="i2"))
    assert 1 not in (image.dataobj.slope, classes.dataobj.slope)
    cut = raster.confusion("score.nii", "score.nii", threshold_true=0.3, threshold=0.6)
    scaled = image.get_fdata()
    assert cut.matrix.tolist() == fm.confusion(scaled >= 0.3, scaled >= 0.6).matrix.tolist()
    got = raster.confusion("true.nii.gz", "classes.nii.gz", mask="classes.nii.gz", ignore_pred=2)
    assert counts(got) == counts(fm.confusion(TRUE, PRED, where=PRED > 0, ignore_pred=2))
    got = raster.confusion("true.nii.gz", save("all.nii", scores), argmax=True, labels="0,1,2")
    assert counts(got) == counts(fm.confusion(TRUE, scores.argmax(axis=-1)))


@pytest.mark.parametrize(("last", "dtype"), [(117, "u1"), (250, "i1"), (2035, "i2"), (3, "i4")])
def test_classes_that_nibabel_spread_over_a_type(last, dtype):
    codes = np.linspace(0, last, 60).round().reshape(3, 4, 5)
    files = save("a.nii", codes.astype("i2")), save("b.nii", codes.astype("f4"), dtype=dtype)
    got = raster.confusion(*files, labels=np.unique(codes.astype(int)).tolist())
    assert counts(got) == counts(fm.confusion(codes.astype(int), codes.astype(int)))


def test_a_scale_makes_no_class_of_a_fraction_and_moves_none_across_a_threshold(cli):
    image = nibabel.Nifti1Image(np.where(PRED, 101, 0).astype("u1"), AFFINE)
    image.header.set_slope_inter(0.01, 0)
    nibabel.save(image, "fractions.nii")
    cli.refuses("confusion", "true.nii.gz", "fractions.nii", saying="not a class")
    files = save("spread.nii", TRUE + 0.0, dtype="u1"), save("found.nii", PRED.clip(max=1))
    assert nibabel.load(files[0]).get_fdata()[TRUE == 1].max() < 1
    cli.refuses("confusion", *files, "--threshold-true=1", saying="--threshold-true 0.5")
    got = raster.confusion(*files, threshold_true=0.5)
    assert got.matrix.tolist() == fm.confusion(TRUE > 0, PRED > 0).matrix.tolist()


def test_other_formats_are_never_transposed(cli):
    save("slice.nii", TRUE[0][..., None] + 0.0, dtype="i2")
    got = raster.confusion("slice.nii", geo.raster("a.png", PRED[0], None, None))
    assert counts(got) == counts(fm.confusion(TRUE[0], PRED[0]))
    np.save("turned.npy", PRED.T)
    cli.refuses("confusion", "true.nii.gz", "turned.npy", saying="opposite orders")
    square = save("square.nii", TRUE[0, :, :6]), geo.raster("b.png", PRED[0, :, :6], None, None)
    cli.refuses("confusion", *square, saying=["ITK", "--align pixels"])
    got = raster.confusion(*square, align="pixels")
    assert counts(got) == counts(fm.confusion(TRUE[0, :, :6], PRED[0, :, :6]))
    geo.raster("turned.png", PRED[0].T, None, None)
    cli.refuses("confusion", "slice.nii", "turned.png", saying="opposite orders")
    cli.refuses(
        "confusion", "true.nii.gz", "true.nii.gz", "--agreement=a.tif", saying="--agreement"
    )


@pytest.mark.parametrize(
    "inputs", ["cube.npy", "cube.nii --mask cube.npy", "scores.npy --argmax --labels 0,1,2"]
)
def test_a_cube_fits_an_array_in_either_order(cli, inputs):
    cube = TRUE[:, :5, :5]
    np.save("cube.npy", cube)
    np.save("scores.npy", np.float32([cube == code for code in range(3)]))
    job = "confusion", save("cube.nii", cube), *inputs.split()
    cli.refuses(*job, saying=["opposite orders", "--align pixels"])
    assert cli.json(*job, "--align", "pixels")["overall"]["accuracy"] == 1


@pytest.mark.parametrize("name", ["cut.nii", "cut.nii.gz"])
@pytest.mark.parametrize("kept", [30, -9])
def test_a_truncated_file(cli, name, kept):
    Path(name).write_bytes(Path(save(name, PRED)).read_bytes()[:kept])
    cli.refuses("confusion", "true.nii.gz", name, saying=[name, "truncated"])
