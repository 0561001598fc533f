"""Marks for tests that need something which a fresh clone may lack."""

import pytest

from devkit.data import DATA

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"no real conversations in {DATA}")
