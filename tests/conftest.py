"""`target`, `store` and `session` run a test once on each database.

A Citus cluster is among them if SESSIONS_TEST_CITUS names one, and `-k citus` selects its runs.

`dataset` runs it on our samples, and again on the public data where that is present. With
`--encrypted`, every Store has a key.
"""

import os

import pytest
from hypothesis import settings

from devkit import citus, data, encrypting
from devkit.postgres import HOW_TO_GET, Cluster, find_program
from sessions import Store
from tests.support.marks import SERVERS

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    NO_GCE_CHECK="true",
    DO_NOT_TRACK="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
)


def pytest_addoption(parser):
    parser.addoption("--encrypted", action="store_true", help="give every Store a key")


def pytest_configure(config):
    if config.getoption("encrypted"):
        encrypting.by_default()
    config.addinivalue_line("markers", "plain: is about rows as they are without encryption")
    config.addinivalue_line("markers", "public_data: needs the files that `make data` fetches")
    config.addinivalue_line("markers", "one_server: is left out on a Citus cluster")


def pytest_collection_modifyitems(config, items):
    def is_on_citus(item):
        return hasattr(item, "callspec") and item.callspec.params.get("target") == "citus"

    items[:] = [i for i in items if not (is_on_citus(i) and i.get_closest_marker("one_server"))]
    if config.getoption("encrypted"):
        items[:] = [item for item in items if not item.get_closest_marker("plain")]


def pytest_runtest_setup(item):
    if item.get_closest_marker("public_data") and not data.HAS_PUBLIC_DATA:
        pytest.skip(data.HOW_TO_GET)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") and citus.HOW_TO_GET not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"Nothing may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(
    params=[data.SAMPLES, data.PUBLIC] if data.HAS_PUBLIC_DATA else [data.SAMPLES],
    ids=lambda dataset: dataset.name,
)
def dataset(request):
    return request.param


@pytest.fixture(scope="session")
def cluster():
    if not find_program("initdb"):
        pytest.skip(HOW_TO_GET)
    with Cluster(fsync="off", timezone="Asia/Kolkata", max_prepared_transactions=2) as running:
        yield running


@pytest.fixture
def postgres_url(cluster):
    url = cluster.new_database()
    yield url
    cluster.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture(scope="session")
def citus_database():
    if not citus.URL:
        pytest.skip(citus.HOW_TO_GET)
    with citus.distributed_database(shards=4) as url:
        yield url


@pytest.fixture
def citus_url(citus_database):
    yield citus_database
    citus.empty(citus_database)


@pytest.fixture(params=["sqlite", *SERVERS])
def target(request, tmp_path):
    """The URL of an empty database."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'chat.db'}"
    return request.getfixturevalue("citus_url" if request.param == "citus" else "postgres_url")


@pytest.fixture
async def store(target):
    async with Store(target) as opened:
        yield opened


@pytest.fixture
async def session(store):
    return await store.new_session("chat")
