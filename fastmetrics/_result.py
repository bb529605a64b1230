"""What every result can do: describe itself, be shown, and carry the notes of the job behind it."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, ClassVar, Self

from ._errors import InputError, collect_warnings, one_warning_for_each_cause
from ._inputs.group_keys import in_key_order, spelled_alike
from ._inputs.skipped import Skipped

SCHEMA = 1


@dataclass(frozen=True)
class Notes:
    """What a job on files adds to its pooled result."""

    group_columns: tuple[str, ...] = ()
    groups: dict[Any, Any] = field(default_factory=dict)
    challengers: dict[str, Any] = field(default_factory=dict)
    """The results of further scores, by name."""
    companion: Any = None
    """The ROC that a report holds under "roc"."""
    report: dict[str, Any] | None = None
    """All that the job found, which stands in for `to_dict`."""


class Result(ABC):
    """An immutable summary of some samples."""

    _kind: ClassVar[str]
    _skipped: Skipped
    _notes = Notes()

    @property
    def n(self) -> int:
        """The number of samples counted, whatever their weight."""
        return self._skipped._counted

    @property
    def skipped(self) -> Skipped:
        """The samples that were left out, by reason."""
        return self._skipped

    @property
    def groups(self) -> Mapping[Any, Self]:
        """The result of each group or zone, where a job on files was asked for them."""
        return MappingProxyType(self._notes.groups)

    @abstractmethod
    def _summary(self) -> dict[str, Any]:
        """The keys of `to_dict` that are particular to this kind."""

    def to_dict(self) -> dict[str, Any]:
        """Every figure as plain data that is valid JSON. An undefined value is None."""
        notes = self._notes
        if notes.report is not None:
            return copy.deepcopy(notes.report)
        head = {"schema": SCHEMA, "kind": self._kind, "n": self.n, "skipped": self.skipped._plain()}
        with one_warning_for_each_cause():
            data: dict[str, Any] = json_ready(head | self._summary())
        if notes.group_columns:
            data["groups"] = [self._group_dict(key) for key in notes.groups]
        return data

    def _group_dict(self, key: Any) -> dict[str, Any]:
        columns = self._notes.group_columns
        group = dict(zip(columns, key if len(columns) > 1 else [key], strict=True))
        with collect_warnings() as warnings:  # they concern this group alone
            data = {"group": json_ready(group)} | self._notes.groups[key].to_dict()
        if warnings:
            data["warnings"] = list(warnings)
        return data  # type: ignore[no-any-return]

    def _quiet_dict(self) -> dict[str, Any]:
        with collect_warnings():
            return self.to_dict()

    def _with_notes(self, **changes: Any) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._notes = replace(self._notes, **changes)
        return twin

    def _with_groups(self, columns: tuple[str, ...], groups: Mapping[Any, Self]) -> Self:
        ordered = {key: groups[key] for key in in_key_order(groups)}
        return self._with_notes(group_columns=columns, groups=ordered)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        with collect_warnings():
            ours, theirs = (json_ready(result._summary()) for result in (self, other))
        return self._skipped == other._skipped and bool(ours == theirs)

    def __str__(self) -> str:
        from ._render.text import as_text

        return as_text(self._quiet_dict())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.n:,} samples>"

    def _repr_html_(self) -> str:
        from ._render.html import as_notebook_html

        return as_notebook_html(self._quiet_dict())


class Addable(Result):
    """A result that adds to another of its kind, and can be saved to be added later."""

    @abstractmethod
    def _plus(self, other: Self) -> Self:
        """The result of both sets of samples together, without notes."""

    def __add__(self, other: Self) -> Self:
        if isinstance(other, int) and other == 0:
            return self
        if type(other) is not type(self):
            return NotImplemented
        columns, other_columns = self._notes.group_columns, other._notes.group_columns
        if columns != other_columns:
            raise InputError(
                f"The results are grouped differently: by {list(columns) or 'nothing'} "
                f"and by {list(other_columns) or 'nothing'}."
            )
        total = self._plus(other)
        if not columns:
            return total
        groups: dict[Any, Self] = {}
        keys = spelled_alike([*self.groups, *other.groups])
        for key, result in zip(keys, [*self.groups.values(), *other.groups.values()], strict=True):
            groups[key] = groups[key] + result if key in groups else result
        return total._with_groups(columns, groups)

    def __radd__(self, other: int) -> Self:
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def save(self, path: Any) -> None:
        """Write this result, with its groups, to a file that `fastmetrics.load` reads."""
        from ._save import save

        save(self, path)


def json_ready(data: Any) -> Any:
    """The same data with only what strict JSON allows."""
    if isinstance(data, float):
        return float(data) if math.isfinite(data) else None if math.isnan(data) else str(data)
    if data is None or isinstance(data, int | str):
        return data
    if isinstance(data, dict):
        return {key: json_ready(value) for key, value in data.items()}
    if hasattr(data, "_asdict"):
        return json_ready(data._asdict())
    if isinstance(data, list | tuple):
        return [json_ready(value) for value in data]
    return data.tolist() if hasattr(data, "tolist") else str(data)
