"""Decimal marks and thousands separators. Both Python and Arrow read these patterns."""

import re

DOUBTFUL = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
"""1,234 and 1.234 are each a fraction in one country, and over a thousand in another."""

_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\u2019"
SEPARATOR = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
"""What may separate thousands, for each decimal mark."""

GROUPED = {
    mark: rf"[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{mark}]\d*)?"
    for mark, separator in SEPARATOR.items()
}
"""A number whose thousands are separated, for each decimal mark."""

FRACTION = {mark: rf"[-+]?(\d+[{mark}]\d*|[{mark}]\d+)([eE][-+]?\d+)?" for mark in ".,"}
"""A number with each decimal mark."""


def decimal_mark(text: str) -> str | None:
    """The one decimal mark with which a number makes sense, if there is just one."""
    marks = [mark for mark in ".," if re.fullmatch(f"{FRACTION[mark]}|{GROUPED[mark]}", text)]
    return marks[0] if len(marks) == 1 else None


def as_plain(text: str, mark: str) -> str:
    """A number without thousands separators, and with a decimal point."""
    if re.fullmatch(GROUPED[mark], text):
        text = re.sub(SEPARATOR[mark], "", text)
    return text.replace(mark, ".")
