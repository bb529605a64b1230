"""Plain data: what a report is made of, and all that is printed or drawn."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]


def json_ready(data: object) -> Any:
    """Copy data into what strict JSON allows. NaN becomes None, and an infinity text."""
    if isinstance(data, float):
        if math.isfinite(data):
            return float(data)
        return None if math.isnan(data) else str(data)
    if data is None or isinstance(data, int | str):
        return data
    if isinstance(data, dict):
        return {key: json_ready(value) for key, value in data.items()}
    if hasattr(data, "_asdict"):
        return json_ready(data._asdict())
    if isinstance(data, list | tuple):
        return [json_ready(value) for value in data]
    return data.tolist() if hasattr(data, "tolist") else str(data)


def map_texts(change: Callable[[str], str], data: Any) -> Any:
    """A copy of plain data in which every text but the keys has been changed."""
    if isinstance(data, dict):
        return {key: map_texts(change, value) for key, value in data.items()}
    if isinstance(data, list):
        return [map_texts(change, value) for value in data]
    return change(data) if isinstance(data, str) else data
