"""Rewrite api.md from the docstrings: python docs/make_api.py

Griffe reads the source. This lays it out under the public names, for reading without a website.
"""

import re
from pathlib import Path

import griffe

from fastmetrics._jobs.options import options_of

PAGE = Path(__file__).with_name("api.md")
PACKAGE = griffe.load("fastmetrics", search_paths=[PAGE.parents[1]], docstring_parser="google")

HEAD = """# Python reference

<!-- Made from the docstrings by `python docs/make_api.py`. Edit those, and not this page. -->

This page lists every public name, and guides such as [Arrays](arrays.md) show them at work.
`fm` stands for `import fastmetrics as fm`. Import the other modules by name, as in
`from fastmetrics import raster`.
"""
FUNCTIONS = """confusion roc logits multiclass_roc multilabel_confusion multilabel_roc compare
    stratified load roc_sketch RocAccumulator confusion_by roc_by compare_auc"""
RESULTS = """Confusion Logits Roc MulticlassRoc MultilabelConfusion MultilabelRoc RocSketch
    Stratified _sample.result.Sample"""
RECORDS = """Estimate _estimate.Comparison _confusion.formulas.Counts
    _confusion.formulas.Disagreement _roc.curves.RocCurve _roc.curves.PrCurve _roc.curves.CapCurve
    _roc.curves.Gain _roc.result.Threshold _roc.calibration.Reliability
    _roc.calibration.BrierParts"""
PARTS = "_results.group_table.Groups _inputs.skipped.Skipped"
SHARED = PACKAGE["_results.public.Addable"].all_members
PLAIN = {
    "Figure": "float | ndarray",
    "NDArray[Any]": "ndarray",
    "Array": "ndarray",
    "tuple[Label, ...]": "tuple",
    "Json": "dict",
    "pd.DataFrame": "DataFrame",
    "Groups[Self]": "Groups",
    "dict[Hashable, R]": "dict",
}
CONSTANTS = {
    "REPLICATES": "_results.metric.REPLICATES",
    "METRICS": "sklearn._ratios.METRICS",
    "BINS": "_roc.calibration.BINS",
    "calibration.BINS": "_roc.calibration.BINS",
}


def found(paths):
    return [PACKAGE[path] for path in paths.split()]


def link(name, anchor):
    return f"[`{name}`](#{anchor.lower().replace('.', '')})"


def prose(thing):
    parts = []
    for section in thing.docstring.parse(warnings=False):
        if isinstance(section.value, str):
            parts.append(section.value)
        else:
            items = ((p.name, " ".join(p.description.split())) for p in section.value)
            parts.append("\n".join(f"- `{name}`: {text}" for name, text in items))
    return "\n\n".join(parts)


def signature(function):
    """Without the arguments' types, which the docstrings give in words."""
    kinds, words = griffe.ParameterKind, []
    for p in function.parameters:
        default = PACKAGE[path].value if (path := CONSTANTS.get(str(p.default))) else p.default
        if p.kind in (kinds.var_positional, kinds.var_keyword):
            words.append(("*" if p.kind is kinds.var_positional else "**") + p.name)
        elif p.name not in ("self", "cls"):
            if p.kind is kinds.keyword_only and not any(word[0] == "*" for word in words):
                words.append("*")
            words.append(p.name if default is None else f"{p.name}={default}")
    if alone := sum(p.kind is kinds.positional_only for p in function.parameters):
        words.insert(alone, "/")
    return f"({', '.join(words)})"


def returned(thing, owner=""):
    if thing.is_attribute:
        text = str(thing.annotation)
    elif str(thing.returns) == "object":
        kinds = (kind for own in thing.overloads for kind in str(own.returns).split(" | "))
        text = " | ".join(dict.fromkeys(kinds))
    else:
        text = str(thing.returns)
    for private, plain in (PLAIN | {"Self": owner}).items():
        text = text.replace(private, plain)
    return text


def entry(title, text):
    """One item of a list, with all its paragraphs."""
    return f"- {title}<br>\n" + re.sub(r"(?m)^(?=.)", "  ", text)


def member(name, thing, owner=""):
    if thing.is_function:
        rest = f"{signature(thing)} -> {returned(thing, owner)}"
    elif thing.docstring:
        rest = f": {returned(thing, owner)}"
    elif thing.annotation:
        return f"- **`{name}`**`: {thing.annotation}`"
    else:
        return f"- **`{name}`** is another name for `{thing.value}`."
    return entry(f"**`{name}`**`{rest}`", prose(thing))


def described(thing, prefix):
    """A function, or a class with its members."""
    yield f"### `{prefix}{thing.name}`"
    if thing.is_function:
        yield f"`{thing.name}{signature(thing)} -> {returned(thing)}`"
    elif thing.name == "RocAccumulator":  # the only class that users call
        yield f"`{thing.name}{signature(thing['__init__'])}`"
    yield prose(thing)
    if thing.is_class:
        public = {name: m for name, m in sorted(thing.all_members.items()) if name[0] != "_"}
        if thing.name == "Logits":  # whose docstring points to Confusion for the rest
            public = {
                name: m
                for name, m in public.items()
                if name not in PACKAGE["Confusion"].all_members
            }
        origin = {name: (m.final_target if m.is_alias else m).path for name, m in public.items()}
        shared = [
            name for name in public if origin[name].startswith("fastmetrics._results.result.")
        ]
        own = (member(name, m, thing.name) for name, m in public.items() if name not in shared)
        yield from own
        if shared:
            names = ", ".join(f"`{name}`" for name in shared)
            yield f"It also has {names}: see [Every result](#every-result)."


def keywords():
    yield "Each keyword is a flag of [the command](command.md), with `_` for `-`."
    rows = {}
    for command in "confusion", "roc", "area", "sample":
        for option in options_of(command):
            rows.setdefault(option.name, (option.metadata, []))[1].append(command)
    lines = ["| Keyword | Of | Meaning |", "|---|---|---|"]
    for name, (about, commands) in sorted(rows.items()):
        only = f" ({about['source']} only)" if about["source"] else ""
        lines.append(f"| `{name}` | {', '.join(commands)}{only} | {about['help']} |")
    yield "\n".join(lines)


def sections():
    def each(paths, prefix=""):
        return [part for thing in found(paths) for part in described(thing, prefix)]

    def module(name):
        own = PACKAGE[name]
        parts = (part for f in own.exports for part in described(own[f], f"{name}."))
        return [prose(own), *parts]

    def record(thing):
        fields = ", ".join(name for name, m in thing.members.items() if m.is_attribute)
        return entry(f"**`{thing.name}`**`({fields})`", prose(thing))

    yield "Functions on arrays", each(FUNCTIONS, "fm.")
    yield "Results", each(RESULTS)
    common = [member(name, m) for name, m in SHARED.items() if name[0] != "_"]
    about = "A result never changes, prints as a report, and compares with `==`. Those that have"
    about += " `save` also add with `+`."
    yield "Every result", [about, *common, *each(PARTS)]
    yield "Named tuples", map(record, found(RECORDS))
    version = "### `__version__`\n\nThe release of fastmetrics, as text."
    yield "Errors and version", [*each("InputError UndefinedMetricWarning"), version]
    yield "fastmetrics.raster", module("raster")
    yield "fastmetrics.table", module("table")
    yield "Options for files", keywords()
    yield "fastmetrics.sklearn", module("sklearn")


def page():
    contents, body = [], []
    for title, parts in sections():
        body += [f"## {title}", *(parts := list(parts))]
        names = re.findall(r"(?m)^### `(.*)`", "\n".join(parts))
        links = ", ".join(link(name.rpartition(".")[2], name) for name in names)
        anchor = title.lower().replace(".", "").replace(" ", "-")
        contents.append(f"- [{title}](#{anchor}){links and ': '}{links}")
    return "\n\n".join([HEAD.strip(), "\n".join(contents), *body]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
