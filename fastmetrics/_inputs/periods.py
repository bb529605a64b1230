"""Periods as keys of groups: how a name such as time:week asks for them, and how each is spelled.

A period's key is the text of its start: 2024-05, 2024-05-06 or 2024-05-06 13:00. An hour ends in
its offset from UTC if it has one, since the night when clocks go back has one hour twice.
"""

import contextlib
import datetime
import re
from typing import Literal, TypeAlias, get_args

Period: TypeAlias = Literal["hour", "day", "week", "month"]
PERIODS: tuple[Period, ...] = get_args(Period)

_KEY = re.compile(r"\d{4}-\d\d(?P<day>-\d\d( \d\d:00([-+][\d:]+)?)?)?", re.ASCII)
_ZONED_HOUR = re.compile(r"\d{4}-\d\d-\d\d \d\d:00[-+]\d\d:\d\d", re.ASCII)


def split_period(name: str) -> tuple[str, Period] | None:
    """The column and the period that a name such as "time:week" asks for, if it does."""
    column, _, suffix = name.rpartition(":")
    return next(((column, p) for p in PERIODS if column and p == suffix.strip().lower()), None)


def period_key(moment: datetime.datetime, period: Period) -> str:
    """The key of the period that holds a moment, by the moment's own clock."""
    if period == "hour":
        return moment.replace(minute=0).isoformat(" ", "minutes")
    days_in = moment.weekday() if period == "week" else 0
    day = (moment.date() - datetime.timedelta(days_in)).isoformat()
    return day[:-3] if period == "month" else day


def is_zoned_hour(key: object) -> bool:
    """Whether a key is that of an hour with an offset. As text, these are not in order of time."""
    return isinstance(key, str) and bool(_ZONED_HOUR.fullmatch(key))


def period_start(key: object) -> datetime.datetime | None:
    """When a period starts, in UTC if it has an offset. None for a key that is not a period's."""
    if isinstance(key, str) and (match := _KEY.fullmatch(key)):
        with contextlib.suppress(ValueError, OverflowError):
            start = datetime.datetime.fromisoformat(key if match["day"] else f"{key}-01")
            return start.replace(tzinfo=None) - (start.utcoffset() or datetime.timedelta())
    return None
