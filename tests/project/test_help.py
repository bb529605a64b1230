"""The help and the manual describe every flag, and the help's grammar of rules is the parser's."""

import json
import re
import runpy
from dataclasses import fields
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
import pandas as pd
import pytest

from fastmetrics._cli.terminal import Format
from fastmetrics._jobs.gates import rules
from fastmetrics._jobs.options import FORMAT_HELP, Options, options_of
from fastmetrics._results import names

DOCS = Path(__file__).parents[2] / "docs"
CLASSES = "confusion t.csv --true true --pred old --by region"
SCORES = "roc t.csv --true true --score Water --positive Water --one-vs-rest --by region"
AREAS = "area t.csv --true true --pred old --sizes Land=9000,Water=2000 --by region"
EARLIER = "--baseline earlier.json"


@pytest.fixture(autouse=True)
def narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def grammar(cli, command):
    """The lines of the help that come between the title of the rules and their flag."""
    panel = re.search(
        r"─ Rules and baselines ─.*?\n(.*?)│ --require", cli(command, "--help").out, re.DOTALL
    )
    return [line.strip("│ ") for line in panel[1].splitlines() if line.strip("│ ")]


def example_rules(cli, command):
    """Each example, and what it becomes with each word that its meaning offers after "also"."""
    for line in grammar(cli, command)[2:]:
        rule, meaning = re.split("  +", line)  # which fails if a line has wrapped
        yield rule
        for word in re.findall(r"[^ ,]+", meaning.partition("also")[2]):
            if word.startswith("."):
                yield rule.replace(".low", word)
            elif word.endswith("."):
                yield word + rule.partition(".")[2]
            else:
                yield re.sub(r"\w+(\[\w+\])?(?=[<>])", word, rule)


def test_the_table_of_flags_is_current():
    page = runpy.run_path(str(DOCS / "make_flags.py"))["page"]()
    assert (DOCS / "command.md").read_text("utf-8") == page, "Run: python docs/make_flags.py"
    listed = re.findall(r"^\|`--([\w-]+)", page, re.MULTILINE)
    assert sorted(listed) == sorted(n.replace("_", "-") for n in (*vars(Options()), "format"))


def test_a_meaning_names_every_choice_and_only_real_flags():
    flags = {*vars(Options()), "format"}
    meanings = [(option.metadata["help"], option.metadata["kind"]) for option in fields(Options)]
    for meaning, kind in *meanings, (FORMAT_HELP, Format):
        for choice in get_args(kind) if get_origin(kind) is Literal else ():
            assert re.search(rf"(?<!\w){re.escape(choice)}(?!\w)", meaning)
        assert {flag.replace("-", "_") for flag in re.findall(r"--([a-z-]+)", meaning)} <= flags


@pytest.mark.parametrize("command", ["confusion", "roc", "area", "sample", "merge", "demo"])
def test_the_help_has_each_flag_in_its_group_and_mentions_no_other(cli, command):
    text = cli(command, "--help").out
    panels = dict(re.findall(r"╭─ (.*?) ─(.*?)╯", text, re.DOTALL))
    flags = {"--format"}
    for option in options_of(command):
        flag, about = "--" + option.name.replace("_", "-"), option.metadata
        assert f"│ {flag} {about['placeholder']}" in panels[about["group"]]
        assert set(about["help_by_command"]) <= set(about["commands"])
        flags.add(flag)
    assert set(re.findall(r"--[a-z-]+", "".join(panels.values()))) == flags


@pytest.mark.parametrize("command", ["confusion", "roc"])
def test_the_grammar_names_all_that_the_parser_knows(cli, command):
    text = " ".join(grammar(cli, command))
    prefixes = {*re.findall(r"\w+", rules._MEANINGFUL.pattern), *names.PREFIXES}
    assert {"each", "change"} < prefixes
    assert prefixes <= set(re.findall(r"(\w+)\.", text))
    parts = re.search(r"<part>(.*?)\)", names.PATTERN)[1].split("|")
    assert set(parts) - {"value"} <= set(re.findall(r"\.(\w+)", text))
    assert set(rules._COMPARISONS) <= set(text.replace(",", "").split())
    assert "challenger[" in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "jobs"),
    [
        ("confusion", {"": f"{CLASSES} --pred new --intervals {EARLIER}"}),
        (
            "roc",
            {
                r"auc\[|macro\.|weighted\.": "roc t.csv --true true --class-scores Land,Water",
                "": f"{SCORES} --score new --intervals {EARLIER}",
            },
        ),
        ("area", {"": f"{AREAS} --pred new {EARLIER}"}),
        ("merge", {"auc": "merge scores.npz", "": f"merge classes.npz --intervals {EARLIER}"}),
        ("demo", {"": "demo --intervals"}),
    ],
)
def test_every_rule_in_the_help_has_a_value(cli, monkeypatch, command, jobs):
    """`jobs` gives each job the rules that begin with a pattern, of those that are left."""
    monkeypatch.setattr("fastmetrics._jobs.demo.SIDE", 300)
    random, labels = np.random.default_rng(0), np.array(["Land", "Water"])
    true = random.integers(2, size=400)
    water, risk = (true + 2 * random.random((2, 400))) / 3
    columns = {"true": labels[true], "old": labels[(water > 0.5) * 1], "Water": water}
    columns |= {"Land": 1 - water, "region": random.choice(["north", "south"], 400)}
    new = risk if command == "roc" else labels[(risk > 0.5) * 1]
    pd.DataFrame(columns | {"new": new}).to_csv("t.csv", index=False)
    earlier = {"roc": SCORES, "area": AREAS}.get(command, CLASSES)
    Path("earlier.json").write_text(cli(*earlier.split(), "--format", "json").out, "utf-8")
    if command == "merge":
        cli(*CLASSES.split(), "--save", "classes.npz")
        cli(*SCORES.split(), "--save", "scores.npz")
    remaining = list(example_rules(cli, command))
    for pattern, job in jobs.items():
        chosen = [rule for rule in remaining if re.match(pattern, rule)]
        remaining = [rule for rule in remaining if rule not in chosen]
        ran = cli(*job.split(), *(f"--require={rule}" for rule in chosen), "--format", "json")
        assert ran.status in (0, 1), ran.err
        verdicts = json.loads(ran.out)["requirements"]
        assert [verdict["rule"] for verdict in verdicts if verdict["value"] is not None] == chosen
