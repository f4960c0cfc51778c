"""Skips a test on a machine that lacks what it needs."""

import os

import pytest


def require(is_there, what):
    """In CI nothing is skipped, so that a missing program fails its tests."""
    if not is_there and not os.environ.get("CI"):
        pytest.skip(f"needs {what}")
