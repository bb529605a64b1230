"""Lists and plots of groups, the verdict that a report starts with, and `check` on any result."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import dates
from matplotlib.figure import Figure
from sklearn import metrics

import fastmetrics as fm
from fastmetrics import table

SCORE = {"true": "y", "score": "s"}


@pytest.fixture(scope="module")
def rows():
    random, size = np.random.default_rng(0), 2400
    y = random.integers(0, 2, size)
    site = random.choice(["a", "b", "c", "tiny"], size, p=[0.33, 0.33, 0.33, 0.01])
    s = y + random.normal(size=size) + (site == "b")
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 56, size), unit="D")
    columns = {"y": y, "s": s, "p": (s > 0.5) * 1, "site": site, "time": time}
    return pd.DataFrame(columns | {"user": random.integers(0, 60, size)})


def listed(result, title):
    """The header, the rows and the note of one table of a report as text."""
    block = next(b for b in str(result).split("\n\n") if b.startswith(f"{title}\n"))
    _, header, _, *lines, note = block.splitlines()
    return header.split(), [line.split() for line in lines], note


def aucs(rows, keys):
    return {key: metrics.roc_auc_score(part.y, part.s) for key, part in rows.groupby(keys)}


def mondays(rows):
    return rows.time.dt.to_period("W").dt.start_time


def axes():
    return Figure().add_subplot()


def test_periods_are_listed_in_time_with_their_skipped_share(rows):
    late = rows.assign(y=rows.y.mask((rows.time >= "2024-02-19") & (rows.user < 26)))
    result = table.roc(late, by="time:week", missing="skip", metric="auc", **SCORE)
    header, lines, _ = listed(result, "Groups by time:week")
    shares = late.y.isna().groupby(mondays(late)).mean()
    assert header == ["time:week", "Samples", "Skipped", "AUC"]
    assert [line[0] for line in lines] == [str(day.date()) for day in shares.index]
    assert [float(line[2][:-1]) for line in lines] == pytest.approx(100 * shares, abs=0.05)


def test_many_periods_list_the_latest_and_the_worst(rows):
    result = table.roc(rows, by="time:day", metric="auc", **SCORE)
    by_day = aucs(rows, rows.time.dt.strftime("%Y-%m-%d"))
    _, lines, note = listed(result, "Groups by time:day")
    assert [line[0] for line in lines] == list(by_day)[6:]
    assert "6 earlier ones" in note
    assert listed(result, "Groups")[1][0][0] == min(by_day, key=by_day.get)


def test_small_groups_leave_the_list_and_the_plot_but_not_the_json(rows):
    result = table.roc(rows, by="site", min_group_size=100, metric="auc", **SCORE)
    header, lines, note = listed(result, "Groups")
    assert "Skipped" not in header
    assert {line[0] for line in lines} == {"a", "b", "c"}
    assert "1 group with fewer than 100 samples is left out" in note
    assert len(result.groups.plot("auc", axes()).get_yticklabels()) == 3
    assert len(result.to_dict()["groups"]) == 4


@pytest.mark.parametrize("words", [{0: 0, 1: 1}, {0: "low", 1: "high"}])
def test_groups_of_two_classes_show_false_positive_rates(rows, words, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    result = fm.confusion(rows.y.map(words), rows.p.map(words), by=rows.site)
    header, lines, _ = listed(result, "Groups")
    column = header.index(f"false_positive_rate[{words[1]}]") - len(header)
    expected = rows[rows.y == 0].groupby("site").p.mean().to_dict()
    assert {line[0]: float(line[column]) for line in lines} == pytest.approx(expected, abs=1e-4)


def test_the_plot_of_the_worst_groups(rows):
    groups = fm.roc(rows.y, rows.s, by=rows.user).groups
    ax, by_user = groups.plot("auc", axes()), aucs(rows, "user")
    worst = sorted(by_user, key=by_user.get)[:20]
    assert [label.get_text() for label in ax.get_yticklabels()] == list(map(str, worst))
    assert ax.lines[0].get_xdata() == pytest.approx([by_user[user] for user in worst])
    ends = ax.collections[0].get_segments()[0][:, 0]
    assert ends == pytest.approx(groups[worst[0]].interval("auc")[2:])


def test_the_plot_of_periods(rows):
    groups = table.roc(rows, slice=["site", "time:week", "site,time:month"], **SCORE).groups
    line, by_week = (
        groups.plot("auc", axes(), period="time:week").lines[0],
        aucs(rows, mondays(rows)),
    )
    assert line.get_xydata()[:, 0] == pytest.approx(dates.date2num(list(by_week)))
    assert line.get_ydata() == pytest.approx(list(by_week.values()))
    first_site = groups.plot("auc", axes(), period="site,time:month").lines[0]
    of_a = rows[rows.site == "a"]
    assert first_site.get_ydata() == pytest.approx(list(aucs(of_a, of_a.time.dt.month).values()))
    with pytest.raises(fm.InputError, match="time:week"):
        groups.plot("auc", period="site")


def test_gaps_are_within_a_slicing_and_means_need_one(rows):
    result = table.roc(rows, slice=["site", "time:week"], **SCORE)
    gaps = [np.ptp(list(aucs(rows, keys).values())) for keys in ("site", mondays(rows))]
    assert result.figures("gap.auc")["gap.auc"] == pytest.approx(max(gaps))
    for call in result.figures, result.interval, lambda name: result.check(f"{name}>0"):
        with pytest.raises(fm.InputError, match="several slicings"):
            call("mean.auc")
    mean = table.roc(rows, slice="site", **SCORE).figures("mean.auc")["mean.auc"]
    assert mean == pytest.approx(np.mean(list(aucs(rows, "site").values())))


@pytest.mark.parametrize("format", ["text", "markdown", "latex"])
@pytest.mark.parametrize(("limit", "verdict"), [(0.5, "Passed"), (0.99, "Failed: 1 of 2")])
def test_the_verdict_comes_first(rows, cli, tmp_path, format, limit, verdict):
    rows.to_parquet(path := tmp_path / "a.parquet")
    rules = "--require", f"auc>={limit}", "--require", "n>0"
    _, out, _ = cli("roc", path, "--true", "y", "--score", "s", *rules, "--format", format)
    assert verdict in next(line for line in out.splitlines() if line and line[0] != "%")


def test_arrays_speak_of_precision_and_recall(rows):
    text = str(fm.confusion(rows.y, rows.p)).lower()
    assert "confusion matrix" in text
    assert "error matrix" not in text
    assert text.count("user's") == text.count("producer's") == 1


KINDS = {
    "accuracy": lambda r, by: fm.confusion(r.y, r.p, by=by),
    "auc": lambda r, by: fm.roc(r.y, r.s, by=by),
    "auc_low": lambda r, by: fm.roc_sketch(r.y, r.s, by=by),
    "hand_till": lambda r, by: fm.multiclass_roc(r.y, np.c_[-r.s, r.s], logits=False, by=by),
    "quantity": lambda r, by: fm.stratified(r.y, r.p, {0: 5000, 1: 9000}, by=by),
}


@pytest.mark.parametrize("figure", KINDS)
def test_every_kind_is_checked_and_reported(rows, figure, tmp_path):
    result = KINDS[figure](rows, rows[["site"]].assign(half=rows.user // 30))
    value = result.figures(figure)[figure]
    passing = result.check(f"{figure}>={value - 0.01}", f"each.{figure}>=0")
    failing = passing.check(f"{figure}>={value + 0.01}")
    assert (result.passed, passing.passed, failing.passed) == (None, True, False)
    assert failing.check("n>0").passed is False
    failing.report(tmp_path / "a.md")
    assert (tmp_path / "a.md").read_text().startswith("**Failed: 1 of 3 requirements**")
    assert "Failed: 1 of 3" in failing._repr_html_()
    assert failing.groups.plot(figure, axes()).get_ylabel() == "site, half"


def test_a_check_against_a_baseline_and_its_page(rows, tmp_path):
    before, today = fm.roc(rows.y, rows.s, by=rows.site), fm.roc(rows.y, rows.p, by=rows.site)
    before.save(tmp_path / "last.npz")
    change = metrics.roc_auc_score(rows.y, rows.p) - metrics.roc_auc_score(rows.y, rows.s)
    for baseline in before, tmp_path / "last.npz":
        rules = "change.auc>=0", "each.change.auc>=-1", "auc.low>0.5"
        checked = today.check(*rules, baseline=baseline, min_group_size=100)
        verdicts = checked.to_dict()["requirements"]
        assert [verdict["passed"] for verdict in verdicts] == [False, True, True]
        assert (verdicts[0]["value"], verdicts[1]["groups_checked"]) == (pytest.approx(change), 3)
    checked.report(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert page.index("Failed: 1 of 3") < page.index("<h1>") < page.index("AUC by group")
    with pytest.raises(fm.InputError, match=r"\.html or \.md"):
        checked.report(tmp_path / "a.pdf")
    with pytest.raises(fm.InputError, match="give a `baseline`"):
        today.check("change.auc>=0")


def test_a_job_is_checked_again_with_its_challenger(rows):
    job = table.roc(rows.assign(t=rows.s + rows.y), true="y", score=["s", "t"])
    assert job.check("challenger[t].difference<0").passed
