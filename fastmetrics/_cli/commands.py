"""The commands. Each hands its files and flags to a job, and computes nothing."""

from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Annotated

from cyclopts import App, Parameter

from .. import raster, table
from .._errors import InputError, require_extra
from .._jobs import demo as demo_job
from .._jobs import merge as merge_job
from .._jobs.options import Options
from .._version import __version__
from ..raster._kinds import is_table
from .flags import FormatFlag, with_options
from .terminal import Output

app = App(
    name="fastmetrics",
    help="Tell how good a classifier is: exactly, and at the speed of memory.",
    help_format="plaintext",
    version=__version__,
)

Files = Annotated[
    str,
    Parameter(
        help="The input files, as shown above. - is standard input.", allow_leading_hyphen=True
    ),
]

Map = Annotated[str, Parameter(name="MAP", help="The raster of classes.")]


@app.command(sort_key=0)
@with_options
def confusion(*files: Files, format: FormatFlag = "text", **options: object) -> Output:
    """The error matrix, overall accuracy, Kappa and per-class accuracies.

    TRUE PRED                            rasters, .npy files, or two folders of tiles

    TRUE PRED --argmax --labels A,B      a band of scores for each class

    TRUE SCORE --threshold T             one band of scores, cut at a threshold

    POINTS MAP --true FIELD              points, in a vector file or a table, or polygons

    MATRIX --matrix pred                 a typed error matrix, with the map's classes in rows

    TABLE... --true COL --pred COL       CSV, Parquet, Arrow or JSON Lines; repeat --pred to compare

    TABLE... --true COL --class-scores COL,COL
    """
    return Output(_module(files, options).confusion(*files, **options), format)


@app.command(sort_key=1)
@with_options
def roc(*files: Files, format: FormatFlag = "text", **options: object) -> Output:
    """AUC, average precision, CAP, KS, deciles and the best threshold.

    TRUE SCORE                                   rasters, .npy files, or two folders of tiles

    TABLE... --true COL --score COL              repeat --score to compare models

    TABLE... --true COL --class-scores COL,COL   a score for each class
    """
    return Output(_module(files, options).roc(*files, **options), format)


@app.command(sort_key=2)
@with_options
def sample(classified: Map, /, *, format: FormatFlag = "text", **options: object) -> Output:
    """Draw a stratified random sample of a map's pixels, to be interpreted and given to area.

    MAP --out FILE --per-class 100                   so many points in each class

    MAP --out FILE --size 600                        shared in proportion to area

    MAP --out FILE --target-se 0.01 --expected 0.8   as many as that standard error needs
    """
    return Output(raster.sample(classified, **options), format)  # type: ignore[arg-type]


@app.command(sort_key=3)
@with_options
def area(*files: Files, format: FormatFlag = "text", **options: object) -> Output:
    """Area-adjusted accuracy and areas, with intervals, from a stratified sample.

    POINTS MAP --true FIELD                      areas are measured from the map

    TABLE --true COL --pred COL --sizes TABLE    areas are given

    MATRIX --matrix pred --sizes TABLE           a typed error matrix, with the map in rows
    """
    return Output(_module(files, options).area(*files, **options), format)


@app.command(sort_key=4)
@with_options
def merge(*saved: str, format: FormatFlag = "text", **options: object) -> Output:
    """Add up results that were written with --save."""
    return Output(merge_job.merge(list(saved), Options.of("merge", options)), format)


@app.command(sort_key=5)
@with_options
def demo(*, format: FormatFlag = "text", **options: object) -> Output | None:
    """Evaluate a synthetic scene of 25 million pixels, or write example files."""
    given = Options.of("demo", options)
    if given.files is None:
        return Output(demo_job.demo(given), format)
    if len(options) > 1 or format != "text":
        raise InputError("`files` only writes the example files, so it takes no other option.")
    require_extra("vector")
    from .examples import CONTENTS, write_examples

    write_examples(Path(given.files))
    print("These files are synthetic, and show no real place or person:")
    print(*(f"  {name:<19}{content}" for name, content in CONTENTS.items()), sep="\n")
    return None


def _module(files: tuple[str, ...], options: dict[str, object]) -> ModuleType:
    """Tables are told from maps by the columns that they need."""
    # Letting "-" be a file lets mistyped flags through as files too.
    if mistyped := next((file for file in files if file.startswith("-") and file != "-"), None):
        flags = [f"--{name.replace('_', '-')}" for name in (*vars(Options()), "format")]
        close = "".join(
            f" Is it {flag}?"
            for flag in get_close_matches(mistyped, flags, 1, 0.7)
            if flag != mistyped
        )
        raise InputError(f"This command has no option {mistyped}.{close}")
    names_columns = any(options.get(flag) for flag in ("pred", "score", "class_scores", "matrix"))
    are_points_on_a_map = len(files) == 2 and not is_table(files[1])
    if names_columns or (any(map(is_table, files)) and not are_points_on_a_map):
        return table
    if len(files) != 2:
        raise InputError(
            f"Give two files, the truth and then the map or score, not {len(files)}; or give "
            "tables, and name their columns. See --help."
        )
    return raster
