"""Labels, names and numbers as people type them. Arrow reads the patterns of numbers too."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from decimal import Decimal
from typing import Any

from .._errors import InputError, listing, quoted

_NUMBER = re.compile(r"[-+]?(\d{1,40}[.,]?\d{0,40}|\.\d{1,40})([eE][-+]?\d{1,2})?", re.ASCII)
BOOLEANS = {"true": True, "false": False}

STANDS_FOR_MISSING = re.compile(
    r"[-?.*_\N{EN DASH}\N{EM DASH}]+|#[a-z/0]+[!?]?|<na>|\\n|n[./]?[ad]\.?|nan|null|none|nil|"
    r"missing|unknown|no ?data",
    re.IGNORECASE,
)
"""What people and programs write where they have no value."""

SHEET_ERROR = re.compile(r"#(N/A|(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!|NAME\?)|Err:\d{3}")
"""What a spreadsheet shows for a formula that failed."""


def clean(text: str) -> str:
    """Text without surrounding spaces, and with its accents composed."""
    return unicodedata.normalize("NFC", text.strip())


def parse_label(text: str) -> Any:
    """A boolean, a number or cleaned text. A fraction stays one, to be refused as a label."""
    text = clean(text)
    # "1,000" is a thousand in one country and one in another, so it stays text.
    if _NUMBER.fullmatch(text) and not re.search(r"[1-9]\d{0,2},\d{3}$", text):
        number = Decimal(text.replace(",", "."))
        return int(number) if number == int(number) else float(number)
    return BOOLEANS.get(text.lower(), text)


def fold(name: str) -> str:
    """A name as it is matched: cleaned, and in no particular case."""
    return clean(name).casefold()


def alike_texts(values: Iterable[object], essence: Callable[[str], str]) -> list[list[str]]:
    """The sets of two or more texts that have one essence."""
    alike: dict[str, list[str]] = {}
    for value in values:
        if isinstance(value, str) and (key := essence(value)):
            alike.setdefault(key, []).append(value)
    return [spellings for spellings in alike.values() if len(spellings) > 1]


def _words(text: str) -> str:
    """Without case, or what joins two words. A+ and A- still differ."""
    return re.sub(r"(?<=[^\W\d_])[-\s_.]+(?=[^\W\d_])", "", fold(text))


def refuse_split_classes(true: Collection[object], pred: Collection[object]) -> None:
    """Refuse a class that each side spells in its own way. One side may tell a from A."""
    true, pred = set(true), set(pred)
    for spellings in alike_texts(sorted(true | pred, key=str), _words):
        in_true, in_pred = true.intersection(spellings), pred.intersection(spellings)
        if len(in_true) == len(in_pred) == 1:
            raise InputError(
                f"The truth has {listing(in_true)} where the prediction has {listing(in_pred)}. "
                "Spell the class alike on both sides or, if they are two classes, list all "
                "classes in `labels`."
            )


def matching_names(wanted: Iterable[str], names: Sequence[str]) -> list[list[int]]:
    """For each wanted name, where it stands as it was typed or, failing that, in another case."""
    places: dict[str, list[int]] = {}
    for i, name in enumerate(names):
        places.setdefault(fold(name), []).append(i)
    matches = []
    for name in wanted:
        alike = places.get(fold(name), [])
        matches.append([i for i in alike if clean(names[i]) == clean(name)] or alike)
    return matches


def find_names(wanted: Sequence[str], names: Sequence[str], what: str, file: object) -> list[int]:
    """The place of the one column, field or layer that each name means."""
    matches = matching_names(wanted, names)
    for name, positions in zip(wanted, matches, strict=True):
        if not positions:
            raise InputError(f"{file} has no {what} {quoted(name)}; it has {listing(names, 40)}.")
        if len(positions) > 1:
            raise InputError(
                f"{file} has more than one {what} named {quoted(name)}: "
                f"{listing(names[i] for i in positions)}."
            )
    return [positions[0] for positions in matches]


def find_name(wanted: str, names: Sequence[str], what: str, file: object) -> str:
    """The one column, field or layer that a name means."""
    return names[find_names([wanted], names, what, file)[0]]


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


def doubtful_mark(text: str, shown: Set[str], *, points_may_group: bool) -> str | None:
    """The decimal mark with which to read a number such as 1,234, or None if one must ask.

    `shown` are the marks that other numbers plainly have. If there is none, a point is taken for
    a decimal one unless `points_may_group`, and a comma is never taken for either.
    """
    if shown:
        return min(shown) if len(shown) == 1 else None
    return "." if "." in text and not points_may_group else None


def as_plain(text: str, mark: str) -> str:
    """A number without thousands separators, and with a decimal point."""
    if re.fullmatch(GROUPED[mark], text):
        text = re.sub(SEPARATOR[mark], "", text)
    return text.replace(mark, ".")
