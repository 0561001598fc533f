import pytest

from devkit import citus
from sessions import Store
from sessions.storage.citus import distributing


@pytest.fixture
async def lone_url(cluster, postgres_url):
    """A plain PostgreSQL laid out as a cluster is, which the library therefore takes for one."""
    async with Store(postgres_url):
        cluster.sql(
            ";".join([*distributing.MOVE_NAMES, *distributing.after_migrations()]), postgres_url
        )
    return postgres_url


@pytest.fixture(params=["lone_url", "citus_url"], ids=["alone", "on workers"])
def target(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def undistributed():
    """An empty database on the real cluster."""
    if not citus.URL:
        pytest.skip(citus.HOW_TO_GET)
    with citus.database() as url:
        yield url
