"""The pages of masks and of areas, and what else makes a report fit to hand on."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import jaccard_score

import fastmetrics as fm
from fastmetrics import table


def text_of(page):
    html = re.sub(r"<style.*?</style>", "", Path(page).read_text("utf-8"), flags=re.DOTALL)
    return " ".join(re.sub(r"<[^>]+>", " ", html).split())


def test_a_page_of_masks_leads_with_overlap_and_lists_the_worst_cases(cli):
    random, folder = np.random.default_rng(0), Path("private").absolute()
    true = random.integers(3, size=(6, 12, 12))
    errors = np.linspace(0.1, 0.6, len(true))[:, None, None]
    pred = np.where(random.random(true.shape) < errors, (true + 1) % 3, true)
    for side, masks in {"a/masks": true, "b/masks": pred}.items():
        (folder / side).mkdir(parents=True)
        for number, mask in enumerate(masks):
            np.save(folder / side / f"case{number}.npy", mask)
    job = "confusion", folder / "a/masks", folder / "b/masks", "--html", "page.html"
    cli(*job, "--title", "Liver <b>", "--save", "masks.npz")
    assert not fm.load("masks.npz").groups
    page, iou = text_of("page.html"), jaccard_score(true.ravel(), pred.ravel(), average="macro")
    assert f"Liver &lt;b&gt; b/masks against a/masks Mean IoU {iou:.4f} 95%" in page
    assert all(title in page for title in ("Overlap by class", "Mean Dice by group"))
    assert f"replicates of {len(true)} clusters" in page
    assert not re.search("private|undefined", page)
    worst = np.argsort(
        [
            jaccard_score(t.ravel(), p.ravel(), average="macro")
            for t, p in zip(true, pred, strict=True)
        ]
    )
    assert re.findall(r"case(\d)", page.partition("Worst cases")[2]) == list(map(str, worst))


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        "--metric macro.f1",
        "--intervals",
        "--challenger other",
        "--by-tile --metric gap.accuracy",
        "--zones other --metric mean.accuracy",
    ],
)
def test_a_page_of_masks_changes_no_other_output(cli, flags):
    random = np.random.default_rng(1)
    for side in "true", "pred", "other":
        Path(side).mkdir()
        for number in range(4):
            np.save(f"{side}/{number}.npy", random.integers(2, size=(6, 6)))
    job = "confusion", "true", "pred", *flags.split()
    assert cli.json(*job, "--html", "page.html") == cli.json(*job)
    if "--challenger" in job:
        assert "paired bootstrap of clusters" in " ".join(cli(*job).out.split())


def test_a_page_of_areas_rounds_them_and_keeps_rare_ones_visible(cli):
    Path("deep").mkdir()
    Path("deep/m.csv").write_text(",rare,wide\nrare,45,5\nwide,0,4000\n")
    job = {"matrix": "pred", "sizes": "rare=1234.5,wide=9876543"}
    result = table.area("deep/m.csv", html="page.html", **job)
    value, _, low, high = result.area("wide")
    assert 1000 < (high - low) / 2 < 10_000
    rounded = "{:,.0f} ({:,.0f} to {:,.0f})".format(*np.round([value, low, high], -2))
    assert f"wide 9,876,543 {rounded}" in text_of("page.html")
    assert result.plot().get_xscale() == "log"
    flags = "area", "deep/m.csv", "--matrix", "pred", "--sizes", job["sizes"], "--title", "A_1"
    for paper in "markdown", "latex":
        printed = cli(*flags, "--format", paper).out
        assert ("A\\_1" in printed, "m.csv" in printed, "deep" in printed) == (True, True, False)


def test_a_paper_gives_the_mapped_areas_that_the_strata_do_not_show(cli):
    Path("s.csv").write_text("cover,mapped\n0.9,1\n0.75,1\n0.2,2\n0,2\n0.1,3\n0,3\n")
    job = "area", "s.csv", "--true", "cover", "--pred", "mapped", "--sizes", "1=10,2=20,3=45"
    printed = " ".join(cli(*job, "--share-of", 1, "--format", "markdown").out.split())
    assert "| 1 | 10 | | not 1 | 65 |" in printed.partition("Mapped areas")[2].replace(".00", "")
    assert "sums of shares" in printed


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("lower", [False, True])
def test_a_threshold_prints_as_the_shortest_number_with_its_cut(dtype, lower):
    random = np.random.default_rng(3)
    true = random.random(300) < 0.4
    score = dtype((random.normal(size=300) + true) * (-1 if lower else 1))
    frame = pd.DataFrame({"t": true, "s": score})
    result = table.roc(frame, true="t", score="s", lower_is_positive=lower)
    exact = result.to_dict()["best_threshold"]["threshold"]
    printed = re.search(r"Best threshold by youden: (\S+)", str(result))[1]

    def cut(threshold):
        return (score <= dtype(threshold) if lower else score >= dtype(threshold)).tolist()

    assert cut(float(printed)) == cut(exact)
    step = 10.0 ** (1 - len(printed.partition(".")[2]))
    assert all(cut(near(exact / step) * step) != cut(exact) for near in (np.floor, np.ceil))
    assert fm.roc(true, score, lower_is_positive=lower).best_threshold().threshold == exact
