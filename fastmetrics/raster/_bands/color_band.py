"""An RGB or paletted picture, read as the map of the classes that its colours stand for."""

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from fastmetrics_kernels.jit import Array

from ..._errors import InputError, listing
from ..._inputs.coding import Tally, hashed, repeated, tally
from ..._inputs.column import Column
from ..._inputs.containers import objects
from ..._inputs.labels import Label
from ..._inputs.text import fold
from ..._plain import Json
from ..._small_tables.colors import TRANSPARENT, as_color, spell_color
from . import pictures
from .band import Band
from .sides import Side
from .validity import Validity, alpha_band

MAX_FOUND = 256
"""The most colours in a window that may each become a class without having been listed."""

_MANY_SPECKS = 16
_PIXEL = np.dtype("<u4")  # red, green, blue and alpha, as they lie in memory


def has_colors(file: DatasetReader, side: Side) -> bool:
    """Whether a file is read by colour. Grey values are codes, as are those of a chosen band."""
    if side.colors is None or side.is_graded or side.band or side.classes:
        return False
    bands = file.count - bool(alpha_band(file))
    return bands == 3 or (bands == 1 and bool(pictures.color_table(file, 1)))


def without_colors(*files: str) -> InputError:
    """The refusal of `colors` for files of which none is read by colour."""
    return InputError(
        f"`colors` does not apply to {' or '.join(files)}: it is for RGB and paletted masks whose "
        "band is not chosen. Grey values are codes, which `names` can name."
    )


class ColorBand(Band):
    """Its stored values are packed pixels or places in a palette. `column` makes them classes."""

    holds_codes = False

    def _open(self, file: DatasetReader) -> None:
        side = self.side
        assert side.colors is not None
        self._listed, self._names = side.colors.classes, side.colors.names
        self.paths += side.colors.paths
        self.band, self.nodata = 1, None
        self._table = pictures.color_table(file, 1)
        if self._table:
            self._open_palette(file)
        else:
            self._open_channels(file)
        self._is_lossy = pictures.is_lossy(file)
        if self._is_lossy and self._listed is None:
            raise self._blended("is stored with lossy compression, such as JPEG")
        self._remap = {self._meant(old, "remap"): new for old, new in (side.remap or {}).items()}
        self._ignored = {as_color(value) or self._meant(value, "ignore") for value in side.ignored}
        # Ignored colours are among the categories, so that it is no error to look for them there.
        self._known = [*(self._listed or {}).values(), *filter(as_color, side.ignored)]

    def _open_palette(self, file: DatasetReader) -> None:
        if file.driver == "GIF" and file.count > 1:
            raise InputError(f"{self.name} has {file.count} frames. Save each frame as a file.")
        self._validity = Validity(file, 1, self.side)
        self.dtype, self._tag = np.dtype(file.dtypes[0]), self._validity.nodata
        if (tag := file.nodata) in self._table and self.side.nodata is not None:
            self._table[int(tag)] = *self._table[tag][:3], 255  # GDAL made the tag transparent
        elif tag in self._table:
            color = self._table[tag][:3]
            if all(self._table[code][:3] != color for code in range(int(tag))):
                self._check_unlisted(file, spell_color(color))

    def _open_channels(self, file: DatasetReader) -> None:
        if set(file.dtypes) != {"uint8"}:
            raise InputError(
                f"{self.name} has bands of {file.dtypes[0]}, but `colors` needs 8 bits for each of "
                "red, green and blue. Save it so."
            )
        self._bands = pictures.channels(file)
        validities = [Validity(file, band, self.side, alpha=False) for band in self._bands[:3]]
        self.dtype, self._validity = _PIXEL, validities[0]
        # Pure red has no green, so one band at its tag does not make a pixel nodata.
        tags = [validity.nodata for validity in validities if validity.nodata is not None]
        self._tag = spell_color(tags) if len(tags) == 3 else None
        self._check_unlisted(file, self._tag)

    def _check_unlisted(self, file: DatasetReader, nodata: str | None) -> None:
        """Refuse a colour that the file tags as nodata, but that `colors` gives a class."""
        side = self.side
        is_tag = side.nodata is None and file.driver not in ("PNG", "GIF")  # theirs is transparency
        if not (is_tag and nodata and self._listed and nodata in self._listed):
            return
        if self._listed[nodata] not in side.ignored and nodata not in map(as_color, side.ignored):
            raise InputError(
                f"{nodata} is nodata in {self.name}, but `colors` lists it. If it is a class, use "
                f'`nodata_{side.role}="none"`. To skip it, use `ignore_{side.role}="{nodata}"`.'
            )

    def _meant(self, value: object, option: str) -> Label:
        """The class that an option means. One that no colour gives would be passed over."""
        if self._listed is None and isinstance(value, str) and (color := as_color(value)):
            return color
        for label in (self._listed or {}).values():
            if label == value:
                return label
        known = dict.fromkeys((self._listed or {}).values())
        raise InputError(
            f"`{option}_{self.side.role}` gives {listing([value])}, but {self.name} is read by "
            f"colour, and its classes are {listing(known, 40) or 'colours such as #ff0000'}."
        )

    def described(self) -> Json:
        return self.side.described(colors=str(self.side.colors))

    def class_names(self) -> dict[Label, str]:
        return {} if self.side.remap else self._names

    def classes_among(self, words: list[str]) -> dict[Label, str]:
        colors = filter(None, map(as_color, words))
        labels = colors if self._listed is None else self._listed.values()
        classes = [*(self._remap.get(label, label) for label in labels), *self._remap.values()]
        return {label: label for label in classes if isinstance(label, str)}

    def has_words(self) -> bool:
        """Whether any class is text."""
        classes = (self._remap.get(label, label) for label in (self._listed or {}).values())
        return self._listed is None or any(isinstance(label, str) for label in classes)

    def take_codes(self, names: dict[Label, str], coded: str) -> None:
        """Give classes that are words the codes that have those `names` in another file."""
        codes: dict[str, list[Label]] = {}
        for code, name in names.items():
            codes.setdefault(fold(name), []).append(code)
        labels = self._remap if self._listed is None else self._listed.values()
        now = {label: self._remap.get(label, label) for label in labels}
        named = {old: codes.get(fold(new), []) for old, new in now.items() if isinstance(new, str)}
        lacking = [old for old in named if len(named[old]) != 1 and old not in self.side.ignored]
        if lacking or not now:
            raise InputError(
                f"{coded} holds codes, and none is known for "
                f"{listing(lacking) or 'the colours'} of {self.name}. Give each colour its code, "
                'as in `colors="#ff0000=1,#00ff00=2"`, or give each code its name in `names`.'
            )
        self._remap |= {old: matches[0] for old, matches in named.items() if matches}

    def decode(self, window: Window) -> tuple[Array, Array | None]:
        if self._table:
            return super().decode(window)
        pixels = np.full((window.height, window.width), 0xFF << 24, _PIXEL)
        planes = pixels[None].view(np.uint8).reshape(*pixels.shape, 4).transpose(2, 0, 1)
        with self._handles.borrow() as file:
            file.read(self._bands, window=window, out=planes[: len(self._bands)])
            return pixels, self._validity.keep(file, window, planes[0])

    def column(self, values: Array, keep: Array | None) -> Column:
        """Masks have long runs of few colours. Each run is hashed, and each colour looked up."""
        keep = None if keep is None or keep.all() else keep.ravel()
        starts = _run_starts(values.ravel(), keep)
        lengths = np.diff(starts, append=values.size)
        codes, stored = hashed(values.take(starts))
        kept = slice(None) if keep is None else keep[starts]
        runs = tally(codes[kept], lengths[kept].astype(float))
        if self._listed is None:
            self._check_unblended(runs, are_rows=values.ndim == 2)
        labels = [self._class_of(stored.item(code)) for code in runs.cells]
        places = {label: i for i, label in enumerate(dict.fromkeys([None, *self._known, *labels]))}
        lookup = np.zeros(stored.size, np.min_scalar_type(len(places)))
        lookup[runs.cells] = [places[label] for label in labels]
        return Column(
            self.name,
            repeated(lookup.take(codes), lengths),
            objects(list(places)),
            keep,
            nodata=lookup.dtype.type(0) if None in labels else None,
            remap=self._remap or None,
        )

    def _check_unblended(self, runs: Tally, *, are_rows: bool) -> None:
        """Smoothing leaves a few colours that fill a picture, and many that are only specks."""
        if runs.cells.size > MAX_FOUND:
            raise self._blended(f"has more than {MAX_FOUND} colours")
        is_speck = runs.masses < 3 * runs.counts
        are_many = is_speck.sum() >= max(_MANY_SPECKS, 2 * (~is_speck).sum())
        if are_rows and are_many and runs.masses[is_speck].sum() < 0.3 * runs.masses.sum():
            raise self._blended(f"has {is_speck.sum()} or more colours that lie only along edges")

    def _class_of(self, value: int) -> Label | None:
        if (color := self._color_of(value)) is None or color in self._ignored:
            return None
        if color == TRANSPARENT:
            return (self._listed or {}).get(color)
        if self._listed is None:
            return color
        if color not in self._listed:
            raise self._unlisted(color, value)
        return self._listed[color]

    def _color_of(self, value: int) -> str | None:
        """None for nodata, unless that is transparent."""
        rgba = self._table.get(value) if self._table else tuple(value.to_bytes(4, "little"))
        if rgba and not rgba[3]:
            return TRANSPARENT
        if self._table and value == self._tag:
            return None
        if rgba is None:
            raise InputError(f"{self.name} holds {value}, for which its palette has no colour.")
        return None if (color := spell_color(rgba[:3])) == self._tag else color

    def _unlisted(self, color: str, value: int) -> InputError:
        role = self.side.role
        if self._table:
            more = f"To compare this file's codes in place of its colours, use `band_{role}=1`."
        else:
            cause = "Lossy compression" if self._is_lossy else "Smoothing or resizing a mask"
            more = f"{cause} blends colours; if that made this one, use the original."
        return InputError(
            f"{self.name} has the colour {color}{self._first_place(value)}, which `colors` does "
            f'not list. List it, or skip it with `ignore_{role}="{color}"`. {more}'
        )

    def _first_place(self, value: int) -> str:
        for window in self.grid.windows([self.block], self.dtype.itemsize):
            values, keep = self.pixels(window)
            if (same := (values == value) & (True if keep is None else keep)).any():
                row, column = divmod(int(same.argmax()), window.width)
                return f" at row {window.row_off + row}, column {window.col_off + column} (from 0)"
        return ""

    def _blended(self, sign: str) -> InputError:
        return InputError(
            f'{self.name} {sign}, so `colors="auto"` would make classes of blended colours. Use '
            "the original mask, saved as PNG without smoothing. If each colour is a class, list "
            "them in `colors`."
        )


def _run_starts(values: Array, keep: Array | None) -> Array:
    is_first = np.ones(values.size, bool)
    np.not_equal(values[1:], values[:-1], out=is_first[1:])
    if keep is not None:
        is_first[1:] |= keep[1:] != keep[:-1]
    return np.flatnonzero(is_first)
