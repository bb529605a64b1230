"""What programs rely on: names, signatures, flags and JSON keys.

A release may add to interface.json, and may never change or remove what is in it.
"""

import inspect
import json
from pathlib import Path
from typing import get_type_hints

import geo
import numpy as np
import pandas as pd
import pytest
from samples import classified, scored

import fastmetrics as fm
from fastmetrics import raster, sklearn, table
from fastmetrics._jobs.options import options_of

PINNED = Path(__file__).parents[1] / "interface.json"


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def members(kind):
    public = {name: getattr(kind, name) for name in dir(kind) if not name.startswith("_")}
    return {name: signature(m) if callable(m) else "attribute" for name, m in public.items()}


def python_names():
    names = {}
    for module in fm, raster, table:
        for name in module.__all__:
            value = getattr(module, name)
            is_result = hasattr(value, "to_dict") or value is fm.RocAccumulator
            described = signature(value) if inspect.isfunction(value) else "name"
            names[f"{module.__name__}.{name}"] = members(value) if is_result else described
    names["the result of raster.sample"] = members(get_type_hints(raster.sample)["return"])
    names["the groups of a result"] = members(type(fm.confusion([0], [0]).groups))
    names["fastmetrics.RocAccumulator"]["()"] = signature(fm.RocAccumulator)
    names["fastmetrics.sklearn"] = " ".join(
        sorted(sklearn.__all__)
    )  # whose signatures are scikit-learn's
    return names


def record_fields():
    data = scored(200)
    roc = fm.roc(*data)
    probable = fm.roc([0, 1], [0.2, 0.9])
    cm = roc.at(threshold=0)
    records = [roc.curve(), roc.pr_curve(), roc.cap_curve(), roc.gains()[0], roc.best_threshold()]
    records += [roc.interval(), cm.counts(True), cm.disagreement(), fm.compare_auc(*data, -data[1])]
    records += [own() for own in (probable.reliability, probable.brier_parts)]
    return {type(record).__name__: " ".join(record._fields) for record in records}


def keys(data, prefix=""):
    """The path to every key."""
    if isinstance(data, list):
        return {key for item in data for key in keys(item, prefix)}
    if not isinstance(data, dict):
        return {prefix[:-1]}
    if prefix in ("groups.", "challengers.", "best_threshold.confusion."):  # results again
        data = {name: data[name] for name in ("kind", "group", "comparison") if name in data}
    return {key for name, value in data.items() for key in keys(value, f"{prefix}{name}.")}


def json_keys(cli):
    (true, pred), (positive, score) = classified(400, 2), scored(400)
    pd.DataFrame(
        {"t": true, "p": pred, "y": positive, "s0": -score, "s1": score, "q": true}
    ).to_csv("t.csv")
    geo.raster("m.tif", np.uint8(true).reshape(20, 20), nodata=9)
    Path("k.csv").write_text("5,1\n2,7\n")
    commands = [
        "confusion t.csv --true t --pred p --by y --intervals --kappa-weights linear --names 0=a",
        "confusion m.tif m.tif --mask m.tif --zones m.tif --remap-true 0=0 --require n>0",
        "roc t.csv --true y --score s1 --score s0 --intervals",
        "roc t.csv --true y --score s1 --weight t --sketch",
        "roc t.csv --true y --class-scores s0,s1 --intervals",
        "confusion t.csv --true t --pred p --pred q --cluster s0 --bootstrap 20",
        "roc t.csv --true y --score p --calibration --bootstrap 20",
        "roc t.csv --multilabel --true t,y --score s0,s1 --labels a,b --intervals",
        "confusion t.csv --multilabel --true t,y --pred p,q --intervals",
        "area t.csv --true t --pred p --sizes 0=5,1=9",
        "sample m.tif --out s.csv --per-class 9 --expected 0.8 --names 0=a",
        "area s.csv m.tif --true stratum --strata-map m.tif --zones m.tif",
        "confusion k.csv --matrix pred",
        "roc t.csv --true y --score s1 --by t --save last.npz",
        "roc t.csv --true y --score s0 --by t --baseline last.npz --require each.change.auc>0"
        " --require change.auc>0",
    ]
    reports = (json.loads(cli(*command.split(), "--format=json").out) for command in commands)
    return {c: " ".join(sorted(keys(data))) for c, data in zip(commands, reports, strict=True)}


def interface(cli):
    commands = "confusion", "roc", "area", "sample", "merge", "demo"
    return {
        "python": python_names(),
        "records": record_fields(),
        "flags": {
            name: " ".join(sorted(option.name for option in options_of(name))) for name in commands
        },
        "json": json_keys(cli),
    }


@pytest.mark.slow
@pytest.mark.parametrize("part", ["python", "records", "flags", "json"])
def test_the_interface_is_as_pinned(cli, part):
    assert interface(cli)[part] == json.loads(PINNED.read_text("utf-8"))[part]


@pytest.mark.parametrize("module", [fm, raster, table, sklearn])
def test_no_module_is_public_by_accident(module):
    inside = {path.stem for path in Path(module.__file__).parent.iterdir() if path.stem[0] != "_"}
    assert inside <= {"raster", "table", "sklearn", "py"}
