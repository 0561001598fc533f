import json

import pytest

from devkit.data import FORMATS
from tests.support.rules import assert_valid


@pytest.fixture
def saved(tmp_path):
    """Writes text, or each value as a line of JSON."""

    def save(*values, name="file.json"):
        text = "\n".join(each if isinstance(each, str) else json.dumps(each) for each in values)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.fixture
def imported(store, saved):
    """The first session of a file, once it has given a valid request in every format."""

    async def bring(*values, source):
        result = await store.import_history(saved(*values))
        assert result.source == source
        assert not any((await store.import_history(saved(*values))).added.values())
        session = await store.session(result.sessions[0].id)
        for format in FORMATS:
            request = (await session.context(format=format)).request()
            assert_valid(format, request)
            assert "private_key" not in str(request)
        return session

    return bring
