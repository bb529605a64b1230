"""Labels and numbers as people type them."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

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
