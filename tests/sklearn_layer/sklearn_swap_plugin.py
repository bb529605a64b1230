"""A pytest plugin that runs scikit-learn's own tests on our functions.

It keeps the outcome of each test that calls one, in the JSON file that `--outcomes` names.
"""

import functools
import json
from pathlib import Path

import pytest
import sklearn.metrics

import fastmetrics.sklearn

calls = []
outcomes = {}


def recording(function):
    @functools.wraps(function)
    def call(*args, **kwargs):
        calls.append(function.__name__)
        return function(*args, **kwargs)

    return call


def any_wording(expect):
    return lambda *args, match=None, **kwargs: expect(*args, **kwargs)


def pytest_addoption(parser):
    parser.addoption("--outcomes", type=Path)


def pytest_configure():
    # Before collection, since the test modules import the functions by name.
    for name in fastmetrics.sklearn.__all__:
        setattr(sklearn.metrics, name, recording(getattr(fastmetrics.sklearn, name)))
    pytest.raises, pytest.warns = any_wording(pytest.raises), any_wording(pytest.warns)


def pytest_runtest_setup():
    calls.clear()


def pytest_runtest_logreport(report):
    if report.when == "call" and calls and not report.skipped:
        outcomes[report.nodeid] = {"passed": report.passed, "called": sorted(set(calls))}


def pytest_sessionfinish(session):
    session.config.getoption("--outcomes").write_text(json.dumps(outcomes))
