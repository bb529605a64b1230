"""The hour, day, week or month of each row, from times that have a type or are written as text."""

import contextlib
import datetime
import functools
import re
import zoneinfo
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from fastmetrics_kernels.jit import Array

from .._errors import InputError, quoted
from .._inputs.coding import factorize, hashed
from .._inputs.column import Column
from .._inputs.containers import objects, read
from .._inputs.periods import Period, period_key
from .._inputs.text import clean
from .._jobs.options import DateOrder
from . import _compute as pc
from ._format import Dialect

_EPOCH = datetime.datetime(1970, 1, 1)
_DAY = 86_400
_OFFSETS = 2 * _DAY
"""An offset from UTC, in seconds and with a day added, is less than this."""
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

_MISSING = "na", "nan", "nat", "null"
_PAST_THE_HOUR = r":[0-5]\d(:[0-6]\d([.,]\d+)?)?"
_TIME = re.compile(
    r"(?P<date>.+?)(?:(?:T|,? +)(?P<hour>\d\d?):00 ?(?P<half>[AP]M)? ?"
    r"(?:(?P<utc>Z|UTC|GMT)|(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?",
    re.ASCII | re.IGNORECASE,
)
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)", re.ASCII)
_WITH_NAMES = "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d%b%Y", "%d %b %y"


def of_typed(cells: pa.ChunkedArray, origin: Column, period: Period, dialect: Dialect) -> Column:
    """The periods of a column that has a type. `origin` names the column."""
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if not (pa.types.is_timestamp(kind) or (pa.types.is_date(kind) and period != "hour")):
        return of_text(read(origin.name, cells, origin.place), period, dialect)
    times = cells.cast(kind if pa.types.is_timestamp(kind) else pa.timestamp("ms"))
    try:
        return _of_times(times, origin, period)
    except OverflowError:
        raise InputError(f"{origin.name} holds a time outside the years 1 to 9999.") from None


def _of_times(times: pa.ChunkedArray, origin: Column, period: Period) -> Column:
    clock = read(origin.name, times.cast(pa.int64()), origin.place)
    seconds = clock.values // _PER_SECOND[times.type.unit]
    offsets = _offsets(seconds, _zone(times.type.tz, origin.name)) if times.type.tz else 0
    step = 3600 if period == "hour" else _DAY
    steps = (seconds + offsets) // step
    has_offset = bool(times.type.tz) and period == "hour"
    if has_offset:
        steps = steps * _OFFSETS + (offsets + _DAY)

    def key(number: int) -> str:
        zone = None
        if has_offset:
            number, offset = divmod(number, _OFFSETS)
            zone = datetime.timezone(datetime.timedelta(seconds=offset - _DAY))
        moment = _EPOCH + datetime.timedelta(seconds=number * step)
        return period_key(moment.replace(tzinfo=zone), period)

    codes, distinct = factorize(steps)
    return _keyed(clock._replace(values=codes), list(map(key, distinct.tolist())))


def _zone(name: str, column_name: str) -> datetime.tzinfo | None:
    """A zone as Arrow names it. Arrow's own clocks lack summer time past a zone's listed years."""
    try:
        if name.startswith(("+", "-")):
            return datetime.datetime.strptime(name, "%z").tzinfo
        return datetime.UTC if name == "UTC" else zoneinfo.ZoneInfo(name)
    except (ValueError, zoneinfo.ZoneInfoNotFoundError):
        raise InputError(
            f"{column_name} is in the time zone {quoted(name)}, which this system does not know. "
            "Check its name, or install the package tzdata."
        ) from None


def _offsets(seconds: Array, zone: datetime.tzinfo | None) -> Array:
    """How many seconds a zone's clocks are ahead of UTC at each of some Unix times."""

    def look_up(moments: Array) -> Array:
        epoch, second = _EPOCH.replace(tzinfo=datetime.UTC), datetime.timedelta(seconds=1)
        clocks = [(epoch + moment * second).astimezone(zone) for moment in moments.tolist()]
        return np.array([clock.utcoffset() for clock in clocks], "m8[s]").view(np.int64)

    codes, days = hashed(seconds // _DAY)
    at_first, at_last = look_up(days * _DAY), look_up(days * _DAY + _DAY - 1)
    offsets: Array = at_first[codes]
    on_days_of_change = np.flatnonzero((at_first != at_last)[codes])
    minutes, codes = np.unique(seconds[on_days_of_change] // 60, return_inverse=True)
    offsets[on_days_of_change] = look_up(60 * minutes)[codes]
    return offsets


def of_text(column: Column, period: Period, dialect: Dialect) -> Column:
    """The periods of a column of text, or of whatever else is spelled as times are."""
    if column.categories is None:
        codes, distinct = factorize(column.values)
        column = column._replace(values=codes, categories=distinct, nulls=column.missing())
    assert column.categories is not None
    cells = [None if cell is None else str(cell) for cell in column.categories.tolist()]
    # Nearly every cell is another time, but they lie in few hours, which are each parsed once.
    cut = pc.replace_substring_regex(
        pa.array(cells, pa.string()), _PAST_THE_HOUR, ":00", max_replacements=1
    )
    hours = read(column.name, cut)
    hours = column._replace(values=hours.values[column.values], categories=hours.categories)
    hours = hours.with_nulls(np.array([cell is None for cell in cells])[column.values])
    assert hours.categories is not None
    keys: list[str | None] = []
    for code, cell in enumerate(hours.categories.tolist()):
        text = clean(cell or "").strip('"')
        is_missing = text.lower() in _MISSING if dialect.na is None else text in dialect.na
        try:
            keys.append(None if is_missing or not text else _key(text, period, dialect.date_order))
        except InputError as cause:
            holders = (hours.values == code) & (True if hours.nulls is None else ~hours.nulls)
            if holders.any():
                row = int(holders.argmax())
                held = f"{quoted(cells[column.values[row]])}{column.at(row)}"
                raise InputError(f"{column.name} holds {held}, {cause}") from None
            keys.append(None)
    return _keyed(hours, keys)


def _keyed(column: Column, keys: list[str | None]) -> Column:
    """A column of periods, given the key that each of its codes stands for."""
    distinct = read(column.name, objects(keys))
    column = column._replace(values=distinct.values[column.values], categories=distinct.categories)
    if None in keys:
        assert column.categories is not None
        return column.with_nulls(np.equal(column.categories, None)[column.values])  # type: ignore[call-overload]
    return column


@functools.lru_cache(1 << 16)
def _key(text: str, period: Period, order: DateOrder | None) -> str:
    """The period of a time without minutes. An error's text goes on from "holds this cell,"."""
    if period == "month" and re.fullmatch(r"\d{4}-\d\d", text):
        text += "-01"
    match = _TIME.fullmatch(text)
    days = set(_readings(match["date"], order)) if match else set()
    if days and match and period == "hour" and not match["hour"]:
        raise InputError("which has no time of day. Group by its day, week or month.")
    if len(days) > 1:
        raise InputError(
            'which may have the day first or the month. Give `date_order="dmy"` or '
            '`date_order="mdy"`, or write dates as in 2024-05-31.'
        )
    if days and match:
        with contextlib.suppress(ValueError, OverflowError):
            return period_key(_at_hour(days.pop(), match), period)
    raise InputError(
        f"which cannot be read as a time{f' in the order {order}' if order else ''}. Write times "
        "as in 2024-05-31 13:45, with any offset as in +02:00, or give the column a type of time."
    )


def _readings(text: str, order: DateOrder | None) -> Iterator[datetime.datetime]:
    """Each day that the text of a date may stand for."""
    spellings = [(" ".join(re.split(r"[-, ]+", text)), form) for form in _WITH_NAMES]
    if match := _YEAR_FIRST.fullmatch(text):
        spellings = [(" ".join(filter(None, match.groups())), "%Y %m %d")]
    elif match := _YEAR_LAST.fullmatch(text):
        year = "%Y" if len(match[3]) == 4 else "%y"
        forms = {"dmy": f"%d %m {year}", "mdy": f"%m %d {year}", "ymd": f"{year} %m %d"}
        orders = [order] if order else ["dmy", "mdy", *["ymd"] * (year == "%y")]
        spellings = [(" ".join(match.groups()), forms[name]) for name in orders]
    for spelling, form in spellings:
        with contextlib.suppress(ValueError):
            yield datetime.datetime.strptime(spelling, form)


def _at_hour(day: datetime.datetime, time: re.Match[str]) -> datetime.datetime:
    hour, zone = int(time["hour"] or 0), datetime.UTC if time["utc"] else None
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"].upper() == "PM")
    if time["sign"]:
        offset = datetime.timedelta(hours=int(time["hours"]), minutes=int(time["minutes"] or 0))
        zone = datetime.timezone(-offset if time["sign"] == "-" else offset)
    return day.replace(hour=hour, tzinfo=zone)
