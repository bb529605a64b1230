"""A sample's design as a kind of result."""

from collections.abc import Iterator

from .._plain import Json
from .._render.view import Section, Table, View, amount, class_name, printable, rate
from .._results.kind import Kind
from .result import Sample


def _head(result: Sample) -> Json:
    expected = {} if result._expected_se is None else {"expected_se": result._expected_se}
    return {"seed": result._seed, "strata": result._strata} | expected


def _tables(section: Section) -> Iterator[Table]:
    strata = section.data["strata"]
    titles = {"pixels": "Pixels", "area": "Area (ha)", "n": "Points"}
    keys = [key for key in titles if strata[0][key] is not None]
    totals: Json = {key: sum(stratum[key] for stratum in strata) for key in keys}
    totals["label"], size = "Total", keys[-2]
    rows = [
        [class_name(entry), *(amount(entry[key]) for key in keys), rate(entry[size] / totals[size])]
        for entry in (*strata, totals)
    ]
    yield Table("Strata", ["Stratum", *map(titles.__getitem__, keys), "Share of area"], rows, 1)


def _facts(data: Json) -> Iterator[tuple[str, str]]:
    yield "Written to", printable(data["source"]["out"]["file"])
    yield "Seed", str(data["seed"])
    if "expected_se" in data:
        yield "Expected SE", f"{rate(data['expected_se'])}, of overall accuracy"
    if "size_for_target" in data:
        yield "Target", f"a size of {data['size_for_target']:,} would reach it"


SAMPLE: Kind[Sample] = Kind(
    name="sample",
    noun="a sample's design",
    metrics=(),
    head=_head,
    view=View(heading="Stratified random sample", headlines=(), tables=_tables, facts=_facts),
    plots={},
    main_plots=(),
)
