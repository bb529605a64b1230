"""Every public name has an example in its docstring, and every example prints what it shows."""

import ast
import doctest
from pathlib import Path

import manual
import numpy as np
import pytest
from public import PUBLIC

import fastmetrics as fm


def docstrings_with_examples():
    for path in sorted(Path(fm.__file__).parent.rglob("*.py")):
        source = path.read_text("utf-8")
        for node in ast.walk(ast.parse(source)) if ">>> " in source else ():
            if isinstance(node, ast.Constant) and ">>> " in str(node.value):
                yield path, node


@pytest.mark.filterwarnings("error::UserWarning")
def test_examples(example_files):
    parser, failures, ran = doctest.DocTestParser(), [], set()
    runner = doctest.DocTestRunner(verbose=False, optionflags=manual.FLAGS)
    for path, docstring in docstrings_with_examples():
        names = {"fm": fm, "np": np}
        test = parser.get_doctest(docstring.value, names, path.stem, path, docstring.lineno - 1)
        assert runner.run(test, out=failures.append).attempted, f"{path}:{docstring.lineno}"
        ran.add(tuple(example.source for example in test.examples))
    assert not failures, "".join(failures)
    without_example = [
        name
        for name, thing in PUBLIC.items()
        if tuple(example.source for example in parser.get_examples(thing.__doc__)) not in ran
    ]
    assert without_example == []
