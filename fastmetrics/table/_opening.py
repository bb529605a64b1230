"""Tell what kind of tables a job has, and take the options that those read."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike

from .._errors import InputError, require_extra
from .._files import as_path
from .._inputs.containers import is_instance
from .._inputs.labels import as_values
from .._inputs.periods import split_period
from .._inputs.source import Source
from .._inputs.text import clean
from .._jobs.matrix_file import MatrixFile, MatrixLayout
from .._jobs.options import OptionPool, listed
from .._jobs.run import Opening
from .._reductions.scratch import parse_memory
from .._small_tables import mappings
from .._threads import thread_count

_NAMING_ONE = "true", "weight", "cluster", "strata"
_NAMING = *_NAMING_ONE, "pred", "score", "class_scores", "lower", "by", "slice", "id"
_ADVICE = {
    "unweighted": "The rows have a `weight`.",
    **dict.fromkeys(["id", "align", "memory"], "It is for a join with the table in `truth`."),
}


def plan_tables(files: tuple[object, ...], needed: str, pool: OptionPool) -> Opening:
    """Tables of samples, or a typed matrix. `needed` is the option for the usual prediction."""
    if pool.options.matrix is not None:
        return _plan_matrix(files, pool)
    require_extra("table")
    from ._design import Sampling
    from ._format import Dialect
    from ._join import Pairing
    from ._source import Columns, Tables

    of_classes = listed(pool.take("class_scores"), clean)
    scores = of_classes or tuple(as_values(pool.take("score")))
    true, *other_truths = as_values(pool.take("true")) or [""]
    pool.take("multilabel")
    columns = Columns(
        true=true,
        other_truths=tuple(other_truths),
        classes=() if scores else tuple(as_values(pool.take("pred"))),
        scores=scores,
        in_lists=len(of_classes) == 1,
        labels=pool.take("labels") if of_classes else None,
        weight=pool.take("weight"),
        by=tuple(as_values(pool.take("by"))),
        strata=pool.take("strata"),
        cluster=pool.take("cluster"),
        slices=tuple(as_values(pool.take("slice"))),
        has_shares=pool.options.share_of is not None,
    )
    dialect = Dialect.of(*map(pool.take, ("encoding", "na", "decimal", "layer")))
    if any(split_period(name) for key in (*columns.by, *columns.slices) for name in key.split(",")):
        dialect = replace(dialect, date_order=pool.take("date_order"))
    settles_weights = columns.weight is not None or pool.take("unweighted")
    sampling = Sampling(pool.options.sizes is not None, columns.strata is not None, settles_weights)
    may_skip, truth = pool.take("missing") == "skip", pool.take("truth")
    pairing = None
    if truth is not None:
        memory, threads = parse_memory(pool.take("memory")), thread_count(pool.options.threads)
        pairing = Pairing(_tables(truth), _ids(pool), may_skip, memory, threads)

    def open_tables() -> Source:
        tables = [table for given in files for table in _tables(given)]
        if pool.options.true is None or not (columns.scores or columns.classes):
            raise InputError(f"Name the columns to read with `true` and {needed}.")
        return Tables(tables, columns, dialect, sampling, pairing)

    return Opening("tables", open_tables, _ADVICE)


def _ids(pool: OptionPool) -> tuple[str, ...]:
    """The columns that pair rows with those of the truth's table, or none for their positions."""
    ids = tuple(name for given in as_values(pool.take("id")) for name in listed(given, clean))
    align = pool.take("align")
    if align != (None if ids else "rows"):
        raise InputError(
            "With `truth`, give either an `id`, which is a column of both tables, or "
            '`align="rows"` to pair their rows by position.'
        )
    return ids


def _plan_matrix(files: tuple[object, ...], pool: OptionPool) -> Opening:
    pool.accept(missing="raise", unweighted=True)
    encoding, sizes = pool.options.text_encoding, pool.take("sizes")
    classes = listed(pool.take("labels"), clean) or mappings.sizes(sizes, encoding, clean)
    layout = MatrixLayout(
        pool.take("matrix"), encoding, pool.take("decimal"), classes, sizes is not None
    )
    return Opening("a typed `matrix`", lambda: MatrixFile(list(map(as_path, files)), layout))


def with_names_as_text(options: Mapping[str, object]) -> dict[str, object]:
    """The keywords of a call, in which a frame's column 0 is named "0"."""
    naming_one = set(_NAMING_ONE) - ({"true"} if options.get("multilabel") else set())
    return {
        option: _as_text(option, given, is_one=option in naming_one)
        if option in _NAMING and given is not None
        else given
        for option, given in options.items()
    }


def _as_text(option: str, given: object, *, is_one: bool) -> str | list[str]:
    if isinstance(given, str):
        return given
    names = as_values(given)
    if _is_column(given) or any(map(_is_column, names)):
        raise InputError(
            f"`{option}` takes a column's name, not its values. Put the column in the table and "
            "name it, or give the columns themselves to fastmetrics.confusion or fastmetrics.roc."
        )
    if not is_one and isinstance(given, Iterable):
        return list(map(str, names))
    if len(names) != 1:
        advice = " Combine the keys into one column of the table." * (option == "cluster")
        raise InputError(
            f"`{option}` takes the name of one column, not {len(names):,} values.{advice}"
        )
    return str(names[0])


def _is_column(given: object) -> bool:
    """An array may list names, but then it has no name of its own, and none twice."""
    if not (hasattr(given, "__array__") and isinstance(given, Iterable)):
        return False
    is_named_series = hasattr(given, "to_frame") and not hasattr(given, "get_loc")
    if is_named_series and getattr(given, "name", None) not in (None, ""):
        return True
    names = as_values(given)
    return len(set(map(str, names))) < len(names)


def _tables(given: object) -> list[object]:
    """A path or a stream, or a list, array or series of them."""
    if _is_stream(given):
        return [given]
    if is_instance(given, "polars", "LazyFrame"):
        raise InputError("A LazyFrame offers no rows yet. Select its columns, and call .collect().")
    # A frame would iterate over its column names, which could pass for paths.
    is_frame = isinstance(given, dict) or hasattr(type(given), "columns")
    if not is_frame and not hasattr(type(given), "__dask_graph__"):
        tables = as_values(given)
        if all(isinstance(one, str | PathLike) or _is_stream(one) for one in tables):
            return [one if _is_stream(one) else str(one) for one in tables]
    return [as_path(given)]


def _is_stream(given: object) -> bool:
    """A lone column offers one too, but holds paths."""
    is_column = is_instance(given, "pyarrow", "ChunkedArray") or hasattr(type(given), "dtype")
    offers_stream = hasattr(type(given), "__arrow_c_stream__") and not is_column
    return offers_stream or is_instance(given, "deltalake", "DeltaTable")
