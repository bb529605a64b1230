"""Call a function of ours and scikit-learn's of the same name, and compare all that shows."""

import warnings

import numpy as np
import pytest
import sklearn.metrics
from sklearn.utils._param_validation import InvalidParameterError

import fastmetrics.sklearn

ERRORS = InvalidParameterError, ValueError, TypeError, NotImplementedError, ZeroDivisionError


def outcome(module, name, args, options):
    """The result, the kind of error, and the kinds of warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = getattr(module, name)(*args, **options)
        except ERRORS as error:
            return None, next(kind for kind in ERRORS if isinstance(error, kind)), set()
    # NumPy's own complaints about 0 / 0 are an accident of how a formula is written.
    return result, None, {warning.category for warning in caught} - {RuntimeWarning}


def assert_same(ours, theirs, tolerance):
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_same(tuple(ours.values()), tuple(theirs.values()), tolerance)
    elif isinstance(theirs, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, tolerance)
    elif theirs is None or isinstance(theirs, str):
        assert ours == theirs
    else:
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance / 10, strict=True)


def compare(name, *args, tolerance=1e-11, **options):
    """Assert that both behave alike, and return the kind of error that they raise, if any."""
    theirs, ours = (outcome(m, name, args, options) for m in (sklearn.metrics, fastmetrics.sklearn))
    try:
        assert ours[1:] == theirs[1:]
        assert_same(ours[0], theirs[0], tolerance)
    except AssertionError as error:
        pytest.fail(f"{name}(*{args!r}, **{options!r})\n{ours}\n{theirs}\n{error}", pytrace=False)
    return theirs[1]
