"""`target`, `store` and `session` run a test once on each database.

`dataset` runs it on our samples, and again on the public data where that is present. With
`--encrypted`, every Store has a key.
"""

import os

import pytest
from hypothesis import settings

from devkit import data, encrypting
from devkit.postgres import HOW_TO_GET, Cluster, find_program
from sessions import Store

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


def pytest_collection_modifyitems(config, items):
    if config.getoption("encrypted"):
        items[:] = [item for item in items if not item.get_closest_marker("plain")]


def pytest_runtest_setup(item):
    if item.get_closest_marker("public_data") and not data.HAS_PUBLIC_DATA:
        pytest.skip(data.HOW_TO_GET)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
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
    with Cluster(fsync="off", timezone="Asia/Kolkata") as running:
        yield running


@pytest.fixture
def postgres_url(cluster):
    url = cluster.new_database()
    yield url
    cluster.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgresql"])
def target(request, tmp_path):
    """The URL of an empty database."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'chat.db'}"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
async def store(target):
    async with Store(target) as opened:
        yield opened


@pytest.fixture
async def session(store):
    return await store.new_session("chat")
