"""Groups by hour, day, week and month, against pandas."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics import table

pytestmark = pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")

PRED = {"true": "y", "pred": "p"}


def counts(data, by, **options):
    groups = table.confusion(data, by=by, **PRED, **options).groups
    return list(zip(groups, groups.column("n").tolist(), strict=True))


def with_times(times):
    return pd.DataFrame({"y": np.arange(len(times)) % 2, "p": 1, "time": times})


def as_csv(folder, *cells):
    with_times(list(cells)).to_csv(folder / "a.csv", index=False)
    return folder / "a.csv"


def in_pandas(times, period):
    if period == "hour":
        starts = times - pd.to_timedelta(times.dt.minute, unit="m")
        keys = starts.map(lambda time: time.isoformat(" ", "minutes"))
    else:
        starts = times.dt.tz_localize(None).dt.to_period(period[0].upper()).dt.start_time
        keys = starts.dt.strftime("%Y-%m" if period == "month" else "%Y-%m-%d")
    return list(keys.groupby(keys, sort=False).size().items())


@pytest.mark.slow
@pytest.mark.parametrize("period", ["hour", "day", "week", "month"])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "America/St_Johns", "Asia/Kathmandu"])
def test_periods_follow_the_columns_clock(zone, period, tmp_path):
    times = pd.Series(pd.date_range("2024-10-26", "2024-11-05", freq="37min", tz=zone))
    frame = with_times(times).sample(frac=1, random_state=0)
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.assign(time=frame.time.astype(str)).to_json(
        tmp_path / "a.jsonl", orient="records", lines=True
    )
    for data in frame, tmp_path / "a.csv", tmp_path / "a.jsonl":
        assert counts(data, f"time:{period}") == in_pandas(times, period)


@pytest.mark.parametrize(
    ("zone", "hour"),
    [("Europe/Berlin", "2040-07-02 00:00+02:00"), ("-03:30", "2040-07-01 19:00-03:30")],
)
def test_summer_time_goes_on_past_the_years_that_a_zone_lists(zone, hour):
    time = pa.array([np.datetime64("2040-07-01T22:30", "s")]).cast(pa.timestamp("s", zone))
    data = pa.table({"y": [0], "p": [0], "time": time})
    assert counts(data, "time:hour") == [(hour, 1)]
    assert counts(data, "time:day") == [(hour[:10], 1)]


@pytest.mark.parametrize("kind", [pa.date32(), pa.date64(), pa.timestamp("s"), pa.string()])
def test_dates_before_1970_and_gaps(kind):
    days = pa.array(["1969-12-28", "1969-12-29", "1970-01-04", None]).cast(pa.date32())
    data = pa.table({"y": [0, 1, 0, 1], "p": [1] * 4, "time": days.cast(kind)})
    assert counts(data, "time:week") == [("1969-12-22", 1), ("1969-12-29", 2), (None, 1)]


def test_times_as_people_write_them(tmp_path):
    days = ["2024-05-31", "2024/5/31", "20240531", "31.05.2024", "5/31/2024", "31 May 2024"]
    days += ["May 31, 2024", "31-May-24", "31MAY2024"]
    times = [" 13:45", "T13:45:10.123", " 1:45 PM", " 13:45:10,5"]
    path = as_csv(tmp_path, *(day + time for day in days for time in times), "", "NaT")
    assert counts(path, "time:hour") == [("2024-05-31 13:00", 36), (None, 2)]
    zoned = ["2024-05-31T13:45:10Z", "2024-05-31 13:45:10 UTC", "2024-05-31 13:45:10+00"]
    assert counts(as_csv(tmp_path, *zoned), "time:hour") == [("2024-05-31 13:00+00:00", 3)]
    assert counts(with_times([20240531, 20240601]), "time:month") == [
        ("2024-05", 1),
        ("2024-06", 1),
    ]


def test_the_order_of_day_and_month_is_never_guessed(tmp_path):
    path = as_csv(tmp_path, "03/03/2024", "01/02/2024")
    with pytest.raises(fm.InputError, match=r"'01/02/2024' at row 3, .* day first .*date_order"):
        counts(path, "time:month")
    assert counts(path, "time:month", date_order="dmy") == [("2024-02", 1), ("2024-03", 1)]
    assert counts(path, "time:month", date_order="mdy") == [("2024-01", 1), ("2024-03", 1)]


@pytest.mark.parametrize(
    ("cell", "period", "cause"),
    [
        ("2024-05-31", "hour", "no time of day"),
        ("2024-02-30", "day", "cannot be read as a time"),
        ("1717163110", "day", "cannot be read as a time"),
        ("2024-05-31 13:45 EST", "day", "cannot be read as a time"),
    ],
)
def test_what_is_no_time_is_refused(cell, period, cause, tmp_path):
    with pytest.raises(fm.InputError, match=cause):
        counts(as_csv(tmp_path, cell), f"time:{period}")


def test_a_column_whose_name_holds_a_colon(tmp_path):
    frame = with_times(["2024-05-31"] * 2).assign(**{"time:day": ["a", "b"], "a:b": "2024-06-01"})
    frame.to_csv(tmp_path / "a.csv", index=False)
    for data in frame, pa.table(frame), tmp_path / "a.csv":
        assert counts(data, "time:day") == [("a", 1), ("b", 1)]
        assert counts(data, "a:b:month") == [("2024-06", 2)]


def test_a_folder_holds_the_day(tmp_path):
    for day in "2024-05-05", "2024-05-06", "2024-05-07":
        (tmp_path / f"day={day}").mkdir()
        with_times([0, 0]).to_parquet(tmp_path / f"day={day}" / "a.parquet")
    assert counts(tmp_path, "day:week") == [("2024-04-29", 2), ("2024-05-06", 4)]


@pytest.mark.parametrize("keys", [{"by": "time:day"}, {"slice": ["p", "time:day", "p,time:day"]}])
def test_periods_come_and_go_but_are_not_lost(keys, tmp_path):
    def night(days, **options):
        frame = with_times([f"2024-05-0{day}" for day in days for _ in range(2)])
        return table.confusion(frame, **keys, **PRED, **options).to_dict().get("requirements")

    night([1, 2, 3, 4], save=tmp_path / "last.npz")
    rules = {"baseline": tmp_path / "last.npz", "require": "each.change.accuracy>=0"}
    for days in [2, 3, 4, 5], [6, 7]:
        assert night(days, **rules)[0]["passed"]
    for days in [2, 4, 5], [1, 2, 4]:
        failures = night(days, **rules)[0]["failures"]
        assert {[*f["group"].values()][-1][-10:] for f in failures} == {"2024-05-03"}


@pytest.mark.filterwarnings("ignore")
def test_a_period_that_had_barely_begun_is_new():
    def night(predictions, **options):
        frame = pd.DataFrame({"time": "2024-05-01", "y": 1, "p": predictions})
        return table.confusion(frame, true="y", pred="p", by="time:day", **options)

    rules = {"baseline": night([1, 1]), "require": "each.change.accuracy>=0"}
    assert night([1, 1, 0, 0], min_group_size=3, **rules).passed
    assert not night([1, 1, 0, 0], min_group_size=2, **rules).passed
