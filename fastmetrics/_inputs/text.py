"""Labels and numbers as people type them."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from .._errors import InputError, listing, quoted

_NUMBER = re.compile(r"[-+]?(\d{1,40}[.,]?\d{0,40}|\.\d{1,40})([eE][-+]?\d{1,2})?", re.ASCII)
_BOOLEANS = {"true": True, "false": False}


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
    return _BOOLEANS.get(text.lower(), text)


def fold(name: str) -> str:
    """A name as it is matched: cleaned, and in no particular case."""
    return clean(name).casefold()


def matching_names(wanted: str, names: Sequence[str]) -> list[int]:
    """Where a name stands as it was typed or, failing that, in another case."""
    for form in clean, fold:
        if found := [i for i, name in enumerate(names) if form(name) == form(wanted)]:
            return found
    return []


def find_name(wanted: str, names: Sequence[str], what: str, file: Any) -> str:
    """The one column, field or layer that a name means."""
    found = [names[i] for i in matching_names(wanted, names)]
    if not found:
        raise InputError(f"{file} has no {what} {quoted(wanted)}; it has {listing(names, 40)}.")
    if len(found) > 1:
        raise InputError(
            f"{file} has more than one {what} named {quoted(wanted)}: {listing(found)}."
        )
    return found[0]
