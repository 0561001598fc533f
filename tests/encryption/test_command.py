"""The command's keys, `db encrypt` and `db rotate-keys`."""

import sys
from base64 import b64encode

import pytest

from devkit.build import user
from sessions import blocking
from tests.cli.conftest import cli  # noqa: F401
from tests.encryption.support import KEY, OTHER_KEY


@pytest.fixture
def run(cli, monkeypatch, tmp_path):  # noqa: F811
    with blocking.Store(tmp_path / "sessions.db", encryption=None) as store:
        store.new_session("chat", user_id="ann").append(user("My card is 4711."))

    def run(*arguments, key=None, file=None, typed=""):
        for name, value in ("SESSIONS_KEY", key), ("SESSIONS_KEY_FILE", file):
            monkeypatch.delenv(name, raising=False)
            if value is not None:
                monkeypatch.setenv(name, str(value))
        return cli(*arguments, typed=typed)

    return run


def test_a_database_is_encrypted_read_and_rotated(run, tmp_path):
    assert run("db", "encrypt").refused("SESSIONS_KEY")
    assert run("db", "encrypt", "--json", key=KEY.hex()).json == {"encrypted": 1}
    assert b"4711" not in (tmp_path / "sessions.db").read_bytes().replace(KEY, b"")
    assert run("show", "chat").refused("has no key", "SESSIONS_KEY")
    assert run("show", "chat", key=OTHER_KEY.hex()).refused("not the one")

    (both := tmp_path / "keys").write_text(f"{b64encode(OTHER_KEY).decode()}\n{KEY.hex()}\n")
    assert run("db", "rotate-keys", "--json", file=both).json == {"rotated": 1}
    (raw := tmp_path / "raw").write_bytes(OTHER_KEY)
    assert "4711" in run("show", "chat", file=raw).out

    service = "tests.encryption.test_services:key_of"
    assert run("db", "rotate-keys", key=f"{service},{OTHER_KEY.hex()}").status == 0
    assert "4711" in run("show", "chat", key=service).out
    assert run("delete", "chat", typed="y\n").status == 0


@pytest.mark.parametrize("given", [{"key": "hunter2"}, {"key": "hunter2:x"}, {"file": "hunter2"}])
def test_a_bad_key_is_refused_without_being_shown(run, given):
    result = run("list", **given)
    assert result.refused("SESSIONS_KEY") and "hunter2" not in result.err


@pytest.mark.parametrize("given", [{"key": ""}, {"file": ""}])
def test_an_empty_variable_is_not_taken_as_leave_to_write_plain_text(run, given):
    assert run("list", **given).refused("is set, but empty")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_file_is_read_as_editors_and_shells_save_it(run, tmp_path, encoding):
    (file := tmp_path / "key").write_bytes(f"{KEY.hex()}\r\n".encode(encoding))
    assert run("db", "encrypt", file=file).status == 0
    assert "4711" in run("show", "chat", key=KEY.hex()).out


def test_a_file_of_32_bytes_that_names_a_key_service_is_not_itself_the_key(run, tmp_path):
    (file := tmp_path / "key").write_bytes(b"tests.encryption.support:KEY\n".ljust(32))
    assert run("db", "encrypt", file=file).status == 0
    assert "4711" in run("show", "chat", key=KEY.hex()).out


def test_a_key_without_the_extra_is_refused_with_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "cryptography", None)
    assert run("list", key=KEY.hex()).refused("[encryption]")
