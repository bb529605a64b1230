"""What a job asks of its result: intervals, thresholds, gates, and files to write."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from .._confusion.formulas import PROPORTIONS, SYNONYMS
from .._errors import InputError, Warnings, collect_warnings, listing, require_extra, warn
from .._estimate import normal_quantile, refuse_weights
from .._files import check_writable, identity, whole_file
from .._ranking import curves
from .._ranking.thresholds import Goal
from .._result import Result, json_ready
from .gates import parse_gates
from .options import Options

R = TypeVar("R", bound=Result)

_OUTPUTS = ("save", "plot", "html", "curve", "agreement")
_GOAL = ("cost_fp", "cost_fn", "min_precision", "min_recall", "max_fpr")
_CLASS_INTERVALS = {
    "confusion": ("users_accuracy", "producers_accuracy", "precision", "recall", "specificity"),
    "multiclass_roc": ("auc",),
}


class Report:
    """Checks what is asked before any data is read, and then delivers it."""

    def __init__(self, kind: str, options: Options, extra_metrics: Iterable[str] = ()) -> None:
        self._kind, self._options = kind, options
        normal_quantile(options.level)
        if kind != "roc":
            options.refuse("best", *_GOAL, because=f"to a result of kind {kind}")
        if kind not in ("roc", "roc_sketch"):
            options.refuse("curve", because=f"to a result of kind {kind}")
        if kind != "confusion":
            options.refuse("kappa_weights", because=f"to a result of kind {kind}")
        if kind == "roc_sketch":
            options.refuse("intervals", because="to a sketch")
        if options.intervals and options.weight is not None:
            refuse_weights(options.weights_are_counts, True)
        by = options.best or ("youden" if options.cost_fp is options.cost_fn is None else "cost")
        self._goal = Goal(by, *(getattr(options, name) for name in _GOAL))
        self._kappas = {f"kappa_{options.kappa_weights}"} if options.kappa_weights else set()
        self._gates = parse_gates(
            options.require, kind, [*self._kappas, *extra_metrics], self._estimated()
        )
        self._outputs = {
            n: Path(getattr(options, n)) for n in _OUTPUTS if getattr(options, n) is not None
        }
        for path in self._outputs.values():
            check_writable(path)
        if options.plot is not None:
            from .._figures import PLOT_SUFFIXES

            require_extra("plot")
            if self._outputs["plot"].suffix.lower() not in PLOT_SUFFIXES:
                raise InputError(f"`plot` is {options.plot}; end it in {listing(PLOT_SUFFIXES)}.")

    def _estimated(self) -> list[str]:
        """The metrics that will have an interval."""
        if self._kind == "area":
            per_class = "users_accuracy", "producers_accuracy", "area", "area_share"
            return ["accuracy", *(f"{name}[class]" for name in per_class)]
        overall = {"confusion": ["accuracy", "kappa", *self._kappas], "roc": ["auc"]}
        overall["confusion"].append("error_rate")
        by_class = {"confusion": [*SYNONYMS, *PROPORTIONS], "multiclass_roc": ["auc"]}
        per_class_names = [f"{name}[class]" for name in by_class.get(self._kind, ())]
        return [*overall.get(self._kind, ()), *per_class_names] if self._options.intervals else []

    def protect(self, inputs: Iterable[Any]) -> None:
        """Refuse to write over an input, or two outputs to one file."""
        options = self._options
        lists = options.names, options.sizes, options.remap_true, options.remap_pred
        taken = {
            identity(path): "an input" for path in (*inputs, *lists) if isinstance(path, str | Path)
        }
        for name, path in self._outputs.items():
            if (owner := taken.setdefault(identity(path), f"`{name}`")) != f"`{name}`":
                raise InputError(
                    f"`{name}` names {path}, which is also {owner}. Choose another file."
                )

    def describe(self, result: Any) -> dict[str, Any]:
        """A result's `to_dict`, with all that the options add to it and to its groups."""
        data: dict[str, Any] = result.to_dict()
        self._add_estimates(result, data)
        for part, entry in zip(result.groups.values(), data.get("groups", ()), strict=True):
            with collect_warnings() as warnings:
                self._add_estimates(part, entry)
            if warnings:
                entry["warnings"] = list(dict.fromkeys([*entry.get("warnings", ()), *warnings]))
        if self._kind == "roc" and data["overall"]["auc"] is not None:
            best = result.best_threshold(**vars(self._goal))
            data["gains"] = json_ready(result.gains())
            data["best_threshold"] = {
                "by": self._goal.by,
                "threshold": json_ready(best.threshold),
                "confusion": best.confusion._quiet_dict(),
            }
        return data

    def _add_estimates(self, result: Any, data: dict[str, Any]) -> None:
        options = self._options
        for key in self._kappas:
            data["overall"][key] = json_ready(result.kappa(options.kappa_weights))
        if not options.intervals:
            return
        how: dict[str, Any] = {
            "level": options.level,
            "weights_are_counts": options.weights_are_counts,
        }
        found: dict[str, Any] = {"level": options.level}
        if self._kind == "roc":
            found["auc"] = result.interval("auc", **how)
        elif self._kind == "multiclass_roc":
            found["classes"] = [
                {"label": k, "auc": result[k].interval(**how)} for k in result.labels
            ]
        else:
            found |= {name: result.interval(name, **how) for name in ("accuracy", "kappa")}
            found |= {
                k: result.interval("kappa", weights=options.kappa_weights, **how)
                for k in self._kappas
            }
            found["classes"] = [
                {"label": label}
                | {
                    name: result.interval(name, label, **how)
                    for name in _CLASS_INTERVALS["confusion"]
                }
                for label in result.labels
            ]
        data["intervals"] = json_ready(found)

    def deliver(self, result: R, data: dict[str, Any], warnings: Warnings) -> R:
        """Check the gates, write the files, and return the result with the report as its dict."""

        def interval(*figure: Any) -> Any:
            how = {key: getattr(self._options, key) for key in ("level", "weights_are_counts")}
            return json_ready(result.interval(*figure, **how))  # type: ignore[attr-defined]

        if self._gates:
            with collect_warnings() as of_gates:
                data["requirements"] = [gate.check(data, interval) for gate in self._gates]
            warnings = warnings | of_gates
        if warnings:
            data["warnings"] = list(warnings)
        result = result._with_notes(report=data)
        with collect_warnings():  # the report has them already
            for name, path in self._outputs.items():
                _write(name, result, path)
        for message, category in warnings.items():
            warn(message, category)
        return result


def _write(output: str, result: Any, path: Path) -> None:
    if output == "save":
        result.save(path)
    elif output != "agreement":  # which is written while the rasters are read
        from .. import _figures

        with whole_file(path) as draft:
            if output == "plot":
                _figures.write_plot(result, draft)
            elif output == "html":
                draft.write_text(_figures.page(result), "utf-8")
            else:
                _write_curve(result, draft)


def _write_curve(result: Any, path: Path) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["threshold", "fpr", "tpr", "precision", "flagged", "tp", "fp"])
        ranking = result._ranking
        for part in curves.path_parts(ranking):
            roc = part.roc(ranking)
            thresholds = result._thresholds(roc.thresholds)
            columns = (
                thresholds,
                roc.fpr,
                roc.tpr,
                part.pr(ranking).precision,
                roc.flagged,
                part.tp,
                part.fp,
            )
            writer.writerows(zip(*(column.tolist() for column in columns), strict=True))
