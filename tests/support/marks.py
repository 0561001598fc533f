"""Marks for tests that need something which a fresh clone may lack."""

import pytest

from devkit import citus
from devkit.postgres import find_program

SERVERS = ["postgresql", "citus"] if citus.URL else ["postgresql"]  # values of `target`

# Only for what samples can't show, such as what a provider accepted or billed. See conftest.py.
needs_data = pytest.mark.public_data
needs_pgbouncer = pytest.mark.skipif(
    not find_program("pgbouncer"),
    reason="PgBouncer is not installed: `apt-get install pgbouncer` or `brew install pgbouncer`",
)
