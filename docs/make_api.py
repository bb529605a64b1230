"""Rewrite api.md from the docstrings: python docs/make_api.py

Griffe reads the source. This lays it out under the public names, for reading without a website.
"""

import re
from collections import defaultdict
from pathlib import Path

import griffe

PAGE = Path(__file__).with_name("api.md")
PACKAGE = griffe.load("fastmetrics", search_paths=[PAGE.parents[1]], docstring_parser="google")

HEAD = """# Python reference

<!-- Made from the docstrings by `python docs/make_api.py`. Edit those, and not this page. -->

This page lists every public name, and guides such as [Arrays](arrays.md) show them at work.
The examples assume `import fastmetrics as fm` and `import numpy as np`. Those that read files use
the ones that `fastmetrics demo --files FOLDER` writes. The `**options` of `raster` and `table` are
[the command's flags](command.md#flags), with `_` for `-`.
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
EVERY_RESULT = """A result never changes, prints as a report, and compares with `==`. Those that
have `save` also add with `+`. Each result's section above says which of these members it has."""
PLAIN = {
    "Figure": "float | ndarray",
    "NDArray[Any]": "ndarray",
    "Array": "ndarray",
    "tuple[Label, ...]": "tuple",
    "Json": "dict",
    "Saved": "a result",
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


def load_all(paths):
    return [PACKAGE[path] for path in paths.split()]


def link(text, heading):
    anchor = re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
    return f"[{text}](#{anchor})"


def prose(thing):
    parts = []
    for section in thing.docstring.parse(warnings=False):
        if isinstance(section.value, str):
            parts.append(section.value)
        elif section.kind is griffe.DocstringSectionKind.examples:
            parts += [f"```pycon\n{code}\n```" for _, code in section.value]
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


def returned(thing):
    if thing.is_attribute:
        text = str(thing.annotation)
    elif str(thing.returns) == "object":
        kinds = (kind for form in thing.overloads for kind in str(form.returns).split(" | "))
        text = " | ".join(dict.fromkeys(kinds))
    else:
        text = str(thing.returns)
    for private, plain in PLAIN.items():
        text = text.replace(private, plain)
    return text


def entry(title, text):
    """One item of a list, with all its paragraphs."""
    return f"- {title}<br>\n" + re.sub(r"(?m)^(?=.)", "  ", text)


def member(name, thing):
    if thing.is_function:
        rest = f"{signature(thing)} -> {returned(thing)}"
    elif thing.docstring:
        rest = f": {returned(thing)}"
    elif thing.annotation:
        return f"- **`{name}`**`: {thing.annotation}`"
    else:
        return f"- **`{name}`** is another name for `{thing.value}`."
    return entry(f"**`{name}`**`{rest}`", prose(thing))


def members(kind):
    """The entry of each public member of a class, by name."""
    public = sorted(name for name in kind.all_members if name[0] != "_")
    if kind.name == "Logits":  # whose docstring points to Confusion for the rest
        public = [name for name in public if name not in PACKAGE["Confusion"].all_members]
    return {name: member(name, kind.all_members[name]) for name in public}


def described(thing, prefix, homes):
    """A function, or a class with its members.

    `homes` holds the heading under which each entry stands, so that none is written twice.
    """
    heading = f"`{prefix}{thing.name}`"
    yield f"### {heading}"
    if thing.is_function:
        yield f"`{thing.name}{signature(thing)} -> {returned(thing)}`"
    elif thing.name == "RocAccumulator":  # the only class that users call
        yield f"`{thing.name}{signature(thing['__init__'])}`"
    yield prose(thing)
    entries, elsewhere = [], defaultdict(list)
    for name, text in members(thing).items() if thing.is_class else ():
        if homes.setdefault(text, heading) == heading:
            entries.append(text)
        else:
            elsewhere[homes[text]].append(f"`{name}`")
    for home, names in elsewhere.items():
        entries.append(f"- See {link(home, home)} for {', '.join(names)}.")
    if entries:
        yield "\n".join(entries)


def record(kind):
    fields = ", ".join(name for name, field in kind.members.items() if field.is_attribute)
    return entry(f"**`{kind.name}`**`({fields})`", prose(kind))


def sections():
    common = members(PACKAGE["_results.public.Addable"]).values()
    homes = dict.fromkeys(common, "Every result")

    def each(things, prefix=""):
        return [part for thing in things for part in described(thing, prefix, homes)]

    def module(name):
        functions = [PACKAGE[name][export] for export in PACKAGE[name].exports]
        return [prose(PACKAGE[name]), *each(functions, f"{name}.")]

    yield "Functions on arrays", each(load_all(FUNCTIONS), "fm.")
    yield "Results", each(load_all(RESULTS))
    yield "Every result", [EVERY_RESULT, "\n".join(common), *each(load_all(PARTS))]
    yield "Named tuples", map(record, load_all(RECORDS))
    errors = each(load_all("InputError UndefinedMetricWarning"))
    version = "### `__version__`\n\nThe release of fastmetrics, as text."
    yield "Errors and version", [*errors, version]
    for name in "raster", "table", "sklearn":
        yield f"fastmetrics.{name}", module(name)


def page():
    contents, body = [], []
    for title, parts in sections():
        body += [f"## {title}", *(parts := list(parts))]
        names = re.findall(r"(?m)^### `(.*)`", "\n".join(parts))
        links = ", ".join(link(f"`{name.rpartition('.')[2]}`", name) for name in names)
        contents.append(f"- {link(title, title)}{links and ': '}{links}")
    return "\n\n".join([HEAD.strip(), "\n".join(contents), *body]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
