"""Test material that lives outside the repository."""

import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


def unavailable(reason):
    """Skips on a user's machine. CI has everything, so there it is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(relative):
    """A file or folder in `shared`, which lies beside the checkout."""
    path = REPOSITORY.parent / "shared" / relative
    if not path.exists():
        unavailable(f"needs ../shared/{relative}")
    return path
