"""Marks for single cases of a test."""

import pytest


def slow(*values):
    """Parameters whose cases run only with --all."""
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]
