"""Where tests find things outside the project."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def shared_data(relative):
    """Return a path among the third-party samples beside the checkout, or skip the test."""
    path = ROOT.parent / "shared" / "data" / relative
    if not path.exists():
        pytest.skip(f"the third-party sample {relative} is not beside the checkout")
    return path
