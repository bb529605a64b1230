"""Read lists, NumPy, pandas, Polars, Arrow, xarray and tensors, without importing any of them."""

import importlib.util
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics_kernels import coding
from fastmetrics_kernels.jit import Array

from .._errors import InputError, quoted
from .coding import factorize, hashed
from .column import Column
from .dtypes import BFLOAT16, is_ml_dtype, is_native

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

EXACT_FLOATS = 2**53
"""From here on, a float may stand for several integers."""
_FEWEST_VIEWS = 1 << 17
"""Fewer texts than this are not worth importing pyarrow for."""


def is_instance(data: object, module: str, *classes: str) -> bool:
    """`isinstance` for an optional library: if it was never imported, nothing is one of its own."""
    library = sys.modules.get(module)
    return library is not None and any(isinstance(data, getattr(library, c, ())) for c in classes)


def is_sparse(data: object) -> bool:
    """Whether this is one of SciPy's sparse containers."""
    return is_instance(data, "scipy.sparse", "sparray", "spmatrix")


def in_one_piece(cells: "pa.ChunkedArray") -> "pa.Array":
    """An Arrow column as one array, which is a copy only if it has several chunks."""
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def table_columns(data: Any) -> dict[Any, Any] | None:
    """The columns by name, if this is a data frame, a table or a mapping."""
    if isinstance(data, dict):
        return data
    if is_instance(data, "pyarrow", "Table", "RecordBatch"):
        pairs = list(zip(data.column_names, data.columns, strict=True))
    elif is_instance(data, "pandas", "DataFrame"):
        pairs = list(data.items())
    elif is_instance(data, "polars", "DataFrame"):
        pairs = [(series.name, series) for series in data]
    else:
        return None
    if len(dict(pairs)) < len(pairs):
        raise InputError("The table has two columns of one name.")
    return dict(pairs)


def sliceable(name: str, data: Any) -> Any:
    """A NumPy array or a flat column that `read` takes slices of. Copies only what it must."""
    if type(data) is np.ndarray or isinstance(data, np.ma.MaskedArray):
        return data
    data = _only_column(data)
    if is_instance(data, "pandas", "Series", "Index"):
        data = data.to_numpy() if isinstance(data.dtype, np.dtype) else data.array
    if is_instance(data, "pandas.arrays", "ArrowExtensionArray"):
        return data.__arrow_array__()
    if is_instance(data, "polars", "Series"):
        if str(data.dtype).endswith("Int128"):
            raise InputError(f"{name} is {data.dtype}; cast it to 64 bits.")
        plain = data.dtype.is_numeric() and not data.dtype.is_decimal() and not data.null_count()
        return data.to_numpy() if plain and data.n_chunks() == 1 else data
    if is_instance(data, "pyarrow", "Array", "ChunkedArray") or is_instance(
        data, "pandas.arrays", "Categorical", "IntegerArray", "FloatingArray", "BooleanArray"
    ):
        return data
    if is_instance(data, "torch", "Tensor"):
        return _from_tensor(name, data)
    return _to_numpy(name, data)


def _from_tensor(name: str, tensor: Any) -> Array:
    if tensor.is_meta:
        raise InputError(f"{name} is a meta tensor, which holds no values.")
    try:
        if str(tensor.dtype) == "torch.bfloat16":
            return tensor.detach().cpu().float().numpy().view(BFLOAT16)  # type: ignore[no-any-return]
        return tensor.numpy(force=True)  # type: ignore[no-any-return]
    except (TypeError, RuntimeError):
        raise InputError(
            f"{name} is a tensor of {tensor.dtype} in {tensor.layout}, which NumPy cannot hold. "
            "Convert it with .float(), or .to_dense() if it is sparse."
        ) from None


def holds_huge_floats(floats: Array) -> bool:
    """Whether any finite float is so large that it may have been another integer."""
    return bool((np.abs(floats[np.isfinite(floats)]) >= EXACT_FLOATS).any())


def _to_numpy(name: str, data: object) -> Array:
    try:
        array = np.asarray(data)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} cannot be read as an array: {error}") from None
    if array.ndim == 0:
        raise InputError(f"{name} is {quoted(data)}; give an array or a list of samples.")
    if isinstance(data, list | tuple):
        if data and isinstance(data[0], np.ma.MaskedArray):
            return np.ma.array(data)
        # NumPy turns a mixed list into text, and rounds large integers that stand beside floats.
        if array.dtype.kind in "US" or (array.dtype.kind == "f" and holds_huge_floats(array)):
            return np.asarray(data, dtype=object)
    return array


def _only_column(data: Any) -> Any:
    """The column of a frame that has just one, and anything else as it is."""
    if not hasattr(type(data), "columns"):  # which every frame and table has
        return data
    if is_instance(data, "dask.dataframe", "DataFrame"):
        return data[data.columns[0]] if len(data.columns) == 1 else data
    if not isinstance(data, dict) and len(columns := table_columns(data) or {}) == 1:
        (data,) = columns.values()
    return data


def with_index_of(original: Any, values: Array) -> Any:
    """Flat values under the pandas index of what they were made from, if that has one."""
    if values.ndim == 1 and is_instance(original, "pandas", "Series", "DataFrame"):
        return sys.modules["pandas"].Series(values, original.index, values.dtype, copy=False)
    return values


def declared_order(data: Any) -> list[Any] | None:
    """The classes of an ordered categorical, in order."""
    data = _only_column(data)
    dtype = getattr(data, "dtype", None)
    if getattr(dtype, "ordered", False):  # in pandas, or in Dask
        return [label for label in data.dtype.categories if label != "__UNKNOWN_CATEGORIES__"]
    if is_instance(data, "pandas", "Series") and hasattr(dtype, "pyarrow_dtype"):
        data = data.array.__arrow_array__()
    if is_instance(data, "polars", "Series"):
        if is_instance(data.dtype, "polars", "Enum"):
            return list(data.dtype.categories)
    elif is_instance(data, "pyarrow", "Array", "ChunkedArray") and getattr(
        data.type, "ordered", False
    ):
        chunks = getattr(data, "chunks", [data])
        return list(dict.fromkeys(v for chunk in chunks for v in chunk.dictionary.to_pylist()))
    return None


def needs_ranks(order: list[Any]) -> bool:
    """Whether ordered categories score by position. Ascending numbers stay as they are."""
    return not all(isinstance(value, int | float) for value in order) or order != sorted(order)


def ranked(name: str, data: Any, ignored: tuple[object, ...]) -> Any:
    """An ordered categorical as positions in its order, and any other score as it is."""
    if type(data) is np.ndarray or (order := declared_order(data)) is None:
        return data
    data = _only_column(data)
    if hasattr(data, "__dask_graph__"):
        if not data.cat.known:  # as after reading Parquet
            order = declared_order(data.partitions[0].compute())
        return data.map_partitions(_ranked_partition, name, order, ignored, meta=(data.name, "f8"))
    if not needs_ranks(order):
        return data
    if numbers := [value for value in ignored if value in order]:
        raise InputError(
            f"`ignore_score` is {quoted(numbers[0])}, but {name} is ranked by the positions of its "
            'ordered categories. Remove that category, and use `missing="skip"`.'
        )
    column = sliceable(name, data)
    if is_instance(column, "polars", "Series"):
        return column.to_physical()
    if is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        chunks = getattr(column, "chunks", [column])
        if any(chunk.dictionary.to_pylist() != order for chunk in chunks):
            raise InputError(f"The chunks of {name} declare different categories.")
        indices = sys.modules["pyarrow"].chunked_array([chunk.indices for chunk in chunks])
        return with_index_of(data, indices.to_numpy())
    codes = column.codes
    return with_index_of(data, np.where(codes < 0, np.nan, codes) if (codes < 0).any() else codes)


def _ranked_partition(series: Any, name: str, order: list[Any], ignored: tuple[object, ...]) -> Any:
    categories = declared_order(series) or []
    if len(series) and categories != order and (needs_ranks(categories) or needs_ranks(order)):
        raise InputError(
            f"The partitions of {name} declare different categories. Cast it to one ordered "
            "CategoricalDtype."
        )
    return ranked(name, series, ignored) if needs_ranks(categories) else series.astype("f8")


def read(name: str, piece: Any, place: Callable[[int], str] | None = None) -> Column:
    """A slice of what `sliceable` returned, as a flat column whose entries `place` describes."""
    if type(piece) is np.ndarray and is_native(piece):
        return Column(name, piece.ravel(), place=place)
    return _converted(name, piece)._replace(place=place)


def _converted(name: str, piece: Any) -> Column:
    if isinstance(piece, np.ndarray):
        return _from_numpy(name, piece)
    if is_instance(piece, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(name, piece)
    if is_instance(piece, "polars", "Series"):
        return _from_polars(name, piece)
    if is_instance(piece, "pandas", "Categorical"):
        codes = np.maximum(piece.codes, 0)
        column = Column(name, codes, objects(piece.categories.tolist()))
    else:
        column = _from_numpy(name, piece.to_numpy(piece.dtype.numpy_dtype, na_value=0))
    return column.with_nulls(piece.isna())


def objects(values: Sequence[object]) -> Array:
    """Categories as an array. Never empty, so that a null entry's code 0 can be looked up."""
    return np.fromiter(values or [None], object)


def _from_numpy(name: str, piece: Array) -> Column:
    if type(piece) is not np.ndarray and isinstance(piece, np.ma.MaskedArray):  # np.ma loads slowly
        keep = None if piece.mask is np.ma.nomask else ~piece.mask.ravel()
        return _from_numpy(name, piece.data)._replace(keep=keep)
    values, dtype = piece.ravel(), piece.dtype
    if is_ml_dtype(dtype):
        widened = values.astype(np.float32)
        return Column(name, widened.view(BFLOAT16) if dtype.name == "bfloat16" else widened)
    if dtype.kind in "biuf":
        if dtype.itemsize > 8:
            values = _narrowed(name, values)
        elif not (dtype.isnative and values.flags.aligned):
            values = values.astype(dtype.newbyteorder("="))
        return Column(name, values)
    if dtype.kind in "Mm":
        if dtype == "m8[ns]" and np.array_equal(coarse := values.astype("m8[us]"), values, True):
            values = coarse  # nanoseconds would become bare integers, unlike any other unit
        values = values.astype(str if dtype.kind == "M" else object)
        return _from_objects(name, [None if v == "NaT" else v for v in values.tolist()])
    if dtype.kind in "US" and (column := _from_fixed_width(name, values)):
        return column
    if dtype.kind not in "OUST":
        raise InputError(f"{name} has dtype {dtype}; give booleans, real numbers or text.")
    return _from_objects(name, values.tolist())


def _from_fixed_width(name: str, values: Array) -> Column | None:
    """Number text by a hash of its characters. None if two texts ever share a hash."""
    if not values.nbytes:
        return None
    rows: Array = values.view(np.uint32 if values.dtype.kind == "U" else np.uint8).reshape(
        values.size, -1
    )
    powers = np.full(rows.shape[1], 0x9E3779B97F4A7C15, np.uint64).cumprod()
    codes, hashes = factorize(np.einsum("ij,j->i", rows, powers))
    examples = np.zeros(hashes.size, np.intp)
    examples[codes] = np.arange(codes.size)
    if not np.array_equal(rows[examples].take(codes, axis=0), rows):
        return None
    return Column(name, codes, objects(values[examples].tolist()))


def _narrowed(name: str, values: Array) -> Array:
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float64)
    if not np.array_equal(narrow, values, equal_nan=True):
        raise InputError(f"{name} is {values.dtype}, with values that float64 would round.")
    return narrow


def _from_objects(name: str, values: Sequence[object]) -> Column:
    try:
        numbered = {value: code for code, value in enumerate(dict.fromkeys(values))}
    except TypeError as error:
        raise InputError(f"{name} must hold one value for each sample ({error}).") from None
    codes = np.fromiter(map(numbered.__getitem__, values), np.uint32, len(values))
    categories = [None if _is_null(value) else value for value in numbered]
    nulls = np.array([value is None for value in categories], bool)[codes]
    return Column(name, codes, objects(categories)).with_nulls(nulls)


def _is_null(value: object) -> bool:
    # pandas' NA answers every comparison with NA, so it is known by its type.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _from_arrow(name: str, piece: "pa.Array | pa.ChunkedArray") -> Column:
    import pyarrow as pa

    kind = piece.type
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_()
    if pa.types.is_nested(kind):
        raise InputError(f"{name} has type {kind}; give one value for each sample.")
    if not (is_number or pa.types.is_dictionary(kind)):
        piece = piece.dictionary_encode()
    if isinstance(piece, pa.ChunkedArray):
        if not is_number and piece.num_chunks > 1:  # together they may outgrow narrow indices
            piece = piece.cast(pa.dictionary(pa.int32(), piece.type.value_type))
        piece = in_one_piece(piece)
    values = piece if is_number else piece.indices
    if values.null_count:
        values = values.fill_null(pa.scalar(0).cast(values.type))
    # Through DLPack where it can, since to_numpy takes a third of a second to import pandas.
    shared = values.type != pa.bool_() and len(values)
    column = _from_numpy(
        name, np.from_dlpack(values) if shared else values.to_numpy(zero_copy_only=False)
    )
    if not is_number:
        entries = _from_objects(name, piece.dictionary.to_pylist() or [None])
        column = column._replace(categories=entries.categories[entries.values])  # type: ignore[index]
        if entries.nulls is not None:
            column = column.with_nulls(entries.nulls[column.values])
    if piece.null_count:
        column = column.with_nulls(piece.is_null().to_numpy(zero_copy_only=False))
    return column


def _from_polars_text(name: str, piece: "pl.Series") -> Column | None:
    """Number text a few times faster than a cast does. None if two texts ever share a hash."""
    piece = piece.fill_null("") if piece.null_count() else piece
    if (numbered := _number_views(piece) or _number_hashes(piece)) is None:
        return None
    codes, examples = numbered
    texts = piece.gather(examples)
    # Ranks join the views of one text, and Python sorts many keys far faster if they are in order.
    ranks = texts.rank("dense").to_numpy() - 1
    coding.renumber(codes, ranks)
    order = np.empty(ranks.max() + 1 if ranks.size else 0, np.uint32)
    order[ranks] = np.arange(ranks.size)
    return Column(name, codes, objects(texts.gather(order).to_list()))


def _number_views(piece: "pl.Series") -> tuple[Array, Array] | None:
    """Each text's code and a row with each code, from Arrow's views, or None where that is slow.

    A view is two words. It starts with a text's length, and holds a text of up to 12 bytes itself.
    The view of a longer one points to it, so many different views may stand for one text.
    """
    if len(piece) < _FEWEST_VIEWS or not importlib.util.find_spec("pyarrow"):
        return None
    texts = piece.to_arrow(compat_level=sys.modules["polars"].CompatLevel.newest())
    if texts.type != "string_view":
        return None
    views = np.frombuffer(texts.buffers()[1], np.uint64, 2 * len(texts), 16 * texts.offset)
    views, codes, size = views.reshape(-1, 2), np.empty(len(texts), np.uint32), 1 << 11
    while True:
        slots, examples = np.zeros((size, 3), np.uint64), np.empty(size * 5 // 8, np.uint32)
        if (count := coding.number_pairs(views, slots, examples, codes)) >= 0:
            break
        if np.mean(views[examples, 0] & 0xFFFFFFFF > 12) > 0.5:
            return None
        size *= 4
    # Polars ranks texts far faster if they are in order, and NumPy sorts 16 bits by radix.
    digits = views[examples[:count]].view(">u2").T[:1:-1]
    order = np.lexsort(digits.astype(np.uint16, order="C"))
    numbers = np.empty(count, np.uint32)
    numbers[order] = np.arange(count)
    coding.renumber(codes, numbers)
    return codes, examples[order]


def _number_hashes(piece: "pl.Series") -> tuple[Array, Array] | None:
    """Each text's code and a row with each code, or None if two texts share a hash."""
    codes, hashes = hashed(piece.hash().to_numpy())
    examples = np.zeros(hashes.size, np.uint32)
    examples[codes] = np.arange(codes.size, dtype=np.uint32)
    return (codes, examples) if piece.gather(examples).gather(codes).equals(piece) else None


def _from_polars(name: str, piece: "pl.Series") -> Column:
    import polars as pl

    if piece.dtype == pl.String and (numbered := _from_polars_text(name, piece)):
        column = numbered
    elif piece.dtype in (pl.String, pl.Categorical, pl.Enum):
        if piece.dtype != pl.Enum:
            piece = piece.cast(pl.Enum(piece.unique().drop_nulls().cast(pl.String)))
        codes = piece.to_physical().fill_null(0).to_numpy()
        column = Column(name, codes, objects(piece.dtype.categories.to_list()))
    elif piece.dtype.is_integer() or piece.dtype.is_float() or piece.dtype == pl.Boolean:
        column = _from_numpy(name, piece.fill_null(strategy="zero").to_numpy())
    else:
        return _from_objects(name, piece.to_list())
    return column.with_nulls(piece.is_null().to_numpy()) if piece.null_count() else column
