"""The commands and their flags. Each hands its files and flags to a job, and computes nothing."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Annotated, TypeAlias, TypeVar

from cyclopts import App, CycloptsError, Group, Parameter

from .. import table
from .._errors import InputError
from .._jobs.options import FORMAT_HELP, Options, options_of
from .._version import __version__
from . import grammar
from .terminal import Format, Output

Command: TypeAlias = Callable[..., Output | None]
F = TypeVar("F", bound=Command)

_TITLES = list(dict.fromkeys(option.metadata["group"] for option in fields(Options)))
_MAY_BE_NEGATIVE = (
    "ignore_",
    "nodata_",
    "remap_",
    "labels",
    "names",
    "positive",
    "outside",
    "suffix_",
    "per_class",
    "expected",
    "threshold",
    "na",
)


@functools.cache  # cyclopts refuses two groups with one title
def _group(title: str, preface: str) -> Group:
    return Group(title, help=preface, sort_key=_TITLES.index(title))


FormatFlag = Annotated[
    Format,
    Parameter(
        group=_group("Output", ""),
        help=FORMAT_HELP,
        metavar="FORMAT",
        show_choices=False,
        show_default=False,
    ),
]

_COMMANDS: dict[Command, str] = {}
"""Each command, with the grammar of its rules."""


def parse(arguments: Sequence[str]) -> Callable[[], Output | None]:
    """The call that a command line asks for.

    Cyclopts takes longer over all the flags than a small job takes. So it first gets only those
    that the line mentions, and then all of them if the outcome is an error or a page of help.
    """
    line = " ".join(arguments).replace("-", "_")
    with contextlib.suppress(CycloptsError):
        call = _parse(arguments, lambda name: f"__{name}" in line)
        if inspect.unwrap(call.func) in _COMMANDS:
            return call
    try:
        return _parse(arguments, lambda name: True)
    except CycloptsError as error:
        raise InputError(str(error)) from None


def _parse(
    arguments: Sequence[str], is_offered: Callable[[str], bool]
) -> functools.partial[Output | None]:
    app = App(name="fastmetrics", help=_HELP, help_format="plaintext", version=__version__)
    for order, command in enumerate(_COMMANDS):
        options = [option for option in options_of(command.__name__) if is_offered(option.name)]
        flags = [_make_flag(option, command) for option in options]
        app.command(_with_flags(command, flags), sort_key=order)
    chosen, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
    return functools.partial(chosen, *bound.args, **bound.kwargs)


def _command(grammar_of_rules: str = "") -> Callable[[F], F]:
    """Make a function a command."""

    def register(command: F) -> F:
        _COMMANDS[command] = grammar_of_rules
        return command

    return register


def _with_flags(command: Command, flags: list[inspect.Parameter]) -> Command:
    """A command that shows one keyword for each flag, in place of its `**options`."""

    @functools.wraps(command)
    def flagged(*files: str, **options: object) -> Output | None:
        return command(*files, **options)

    signature = inspect.signature(command)
    *positional, format_flag, _ = signature.parameters.values()
    parameters = [*positional, *flags, format_flag]
    flagged.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    flagged.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flagged


def _make_flag(option: Field[object], command: Command) -> inspect.Parameter:
    metadata = option.metadata
    title = metadata["group"]
    preface = _COMMANDS[command] if title == "Rules and baselines" else ""
    described = Parameter(
        help=metadata["help_by_command"].get(command.__name__, metadata["help"]),
        group=_group(title, preface),
        metavar=metadata["placeholder"],
        negative=(),
        show_choices=False,
        show_default=False,
        allow_leading_hyphen=option.name.startswith(_MAY_BE_NEGATIVE),
        json_list=False,
    )
    kind = metadata["kind"] if option.default is not None else metadata["kind"] | None
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=option.default,
        annotation=Annotated[kind, described],
    )


_HELP = """Tell how good a classifier is: exactly, and at the speed of memory.

Write the example files, and try them:
  fastmetrics demo --files .
  fastmetrics confusion reference.tif map.tif
  fastmetrics roc scores.csv --true label --score model

Each command has a --help of its own, with more examples.
"""

Files = Annotated[
    str,
    Parameter(
        help="Either the truth (a raster, a folder of tiles, points or polygons) and then the "
        "raster or folder to assess; or tables, which are stacked. - is standard input.",
        allow_leading_hyphen=True,
    ),
]
SampleFiles = Annotated[
    str,
    Parameter(
        help="Either the points and then the map; or tables that hold both classes; or an error "
        "matrix. - is standard input.",
        allow_leading_hyphen=True,
    ),
]
Map = Annotated[str, Parameter(name="MAP", help="The raster of classes, or a folder of its tiles.")]
Saved = Annotated[str, Parameter(help="The files to add up, which hold results of one kind.")]


@_command(grammar.CONFUSION)
def confusion(*files: Files, format: FormatFlag = "text", **options: object) -> Output:
    r"""The error matrix, overall accuracy, Kappa and per-class accuracies.

    A map against a reference raster, or two folders of masks:
      fastmetrics confusion reference.tif map.tif
      fastmetrics confusion masks/true masks/pred --by-tile

    A map by region. For a reference of points or polygons, add --true FIELD:
      fastmetrics confusion reference.tif map.tif \
        --zones districts.geojson --zone-field name

    Two columns of a table, for each region:
      fastmetrics confusion scores.csv --true topic --pred predicted --by region

    Scores, cut at a threshold:
      fastmetrics confusion scores.csv --true label --score model --threshold 0.5
    """
    return Output(_choose_module(files, options).confusion(*files, **options), format)


@_command(grammar.ROC)
def roc(*files: Files, format: FormatFlag = "text", **options: object) -> Output:
    """AUC, average precision, CAP, KS, deciles and the best threshold.

    A column of scores, with a rule that the job must pass:
      fastmetrics roc scores.csv --true label --score model --require "auc>=0.7"

    Two models compared:
      fastmetrics roc scores.csv --true label --score model --score candidate

    A raster of scores for class 1:
      fastmetrics roc reference.tif probability.tif --positive 1 --one-vs-rest
    """
    return Output(_choose_module(files, options).roc(*files, **options), format)


@_command()
def sample(classified: Map, /, *, format: FormatFlag = "text", **options: object) -> Output:
    """Draw a stratified random sample of a map's pixels.

    So many points in each class, or in all:
      fastmetrics sample map.tif --out sample.gpkg --per-class 100
      fastmetrics sample map.tif --out sample.gpkg --size 600

    As many as a standard error of overall accuracy needs:
      fastmetrics sample map.tif --out sample.csv --target-se 0.01 --expected 0.8

    Fill in each point's reference, and then run fastmetrics area.
    """
    from .. import raster

    return Output(raster.sample(classified, **options), format)  # type: ignore[arg-type]


@_command(grammar.AREA)
def area(*files: SampleFiles, format: FormatFlag = "text", **options: object) -> Output:
    """Accuracy and areas, with intervals, from a stratified sample.

    Points with a reference class, and the map that they were drawn on:
      fastmetrics area points.csv map.tif --true reference
      fastmetrics area points.csv map.tif --true reference --format latex

    Another map on the same points:
      fastmetrics area points.csv new_map.tif --true reference --strata-map map.tif

    For a typed error matrix, or points that hold both classes, add --sizes.
    """
    return Output(_choose_module(files, options).area(*files, **options), format)


@_command(grammar.MERGE)
def merge(*saved: Saved, format: FormatFlag = "text", **options: object) -> Output:
    """Add up results that were written with --save."""
    from .._jobs import merge as merge_job

    return Output(merge_job.merge(list(saved), Options.of("merge", options)), format)


@_command(grammar.DEMO)
def demo(*, format: FormatFlag = "text", **options: object) -> Output | None:
    """Evaluate a synthetic scene of 25 million pixels, or write example files.

    Write the files that the manual and the examples in --help read:
      fastmetrics demo --files example
    """
    from .._jobs import demo as demo_job

    given = Options.of("demo", options)
    if given.files is None:
        return Output(demo_job.demo(given), format)
    if len(options) > 1 or format != "text":
        raise InputError("`files` only writes the example files, so it takes no other option.")
    from .examples import write_examples

    print(write_examples(Path(given.files)))
    return None


def _choose_module(files: tuple[str, ...], options: dict[str, object]) -> ModuleType:
    """Choose `table` or `raster`. Tables are told from maps by the columns that they need."""
    # Letting "-" be a file lets mistyped flags through as files too.
    if mistyped := next((file for file in files if file.startswith("-") and file != "-"), None):
        flags = [f"--{name.replace('_', '-')}" for name in (*vars(Options()), "format")]
        close = get_close_matches(mistyped, flags, 1, 0.7)
        hint = "".join(f" Is it {flag}?" for flag in close if flag != mistyped)
        raise InputError(f"This command has no option {mistyped}.{hint}")
    if any(options.get(flag) for flag in ("pred", "score", "class_scores", "matrix")):
        return table
    from .. import raster
    from ..raster._bands.sides import is_table

    are_points_on_a_map = len(files) == 2 and not is_table(files[1])
    if any(map(is_table, files)) and not are_points_on_a_map:
        return table
    if len(files) != 2:
        raise InputError(
            f"Give two files, the truth and then the map or score, not {len(files)}; or give "
            "tables, and name their columns. See --help."
        )
    return raster
