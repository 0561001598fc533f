"""URLs as hosted PostgreSQL services hand them out."""

import shutil

import pytest
import trustme

from devkit.postgres import Cluster
from sessions import InvalidArgument, StorageError, Store

DEMANDS = [
    "sslmode=require&channel_binding=require",
    "channel_binding=require",
    "gssencmode=require",
    "sslrootcert=system",
    "sslmode=verify-full&sslrootcert=system",
    "sslmode=verify-full",
]


@pytest.fixture(scope="module")
def server(cluster):
    """Its URL, and the file of the authority that signed its certificate for 127.0.0.1."""
    authority, server = (
        trustme.CA(),
        Cluster(ssl="on", ssl_cert_file="../pem", ssl_key_file="../pem"),
    )
    authority.cert_pem.write_to_path(server.folder / "authority")
    own = server.folder / "pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own)
    own.chmod(0o600)
    if server.user:
        shutil.chown(own, server.user)
    with server:
        yield server.url(), server.folder / "authority"


async def is_encrypted(url):
    async with Store(url) as store:
        database = (await store._scope.backend()).database
        query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
        return (await database.read(lambda driver: driver.sql(query)))[0][0]


@pytest.mark.parametrize("options", DEMANDS)
async def test_a_server_that_the_system_trusts_is_reached(server, options, monkeypatch):
    url, authority = server
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    assert await is_encrypted(f"{url}?{options}")


@pytest.mark.parametrize("options", DEMANDS)
async def test_a_server_that_cannot_prove_who_it_is_is_refused(server, postgres_url, options):
    with pytest.raises(StorageError, match=r"certificate verify failed.*sslrootcert"):
        await is_encrypted(f"{server[0]}?{options}")
    with pytest.raises(StorageError, match="SSL"):
        await is_encrypted(f"{postgres_url}?{options}")


async def test_the_advice_for_a_private_authority_works(server):
    url, authority = server
    assert await is_encrypted(f"{url}?channel_binding=require&sslrootcert={authority}")
    with pytest.raises(StorageError, match="not valid for 'localhost'"):
        elsewhere = url.replace("127.0.0.1", "localhost")
        await is_encrypted(f"{elsewhere}?channel_binding=require&sslrootcert={authority}")
    with pytest.raises(InvalidArgument, match=r"sslrootcert.*absent"):
        await is_encrypted(f"{url}?sslmode=require&sslrootcert={authority}.absent")
