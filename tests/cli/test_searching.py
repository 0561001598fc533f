from devkit.build import user


def test_search_covers_a_users_sessions_and_index_catches_up(cli, library):
    async def fill(store):
        for id, owner in (("spring", "ann"), ("autumn", "ann"), ("other", "bob")):
            session = await store.new_session(id, user_id=owner)
            await session.append(user(f"I took up taekwondo in {id}."))

    library(fill)

    assert "Indexed 3 messages" in cli("db", "index").out
    assert cli("db", "index", "--json").json == {"indexed": 0}
    found = cli("search", "--user", "ann", "taek", "--literal", "--json").json
    assert {hit["session_id"] for hit in found} == {"spring", "autumn"}
    assert "in spring," in cli("search", "--user", "ann", "taekwondo", "spring", "-n", 1).out
    assert cli("search", "taekwondo").refused("--user")

    model = "--embedder", "Xenova/all-MiniLM-L6-v2"
    assert cli("db", "index", *model, "--json").json == {"indexed": 3}
    assert "Nothing matches" in cli("search", "spring", "martial").out
    assert "taekwondo" in cli("search", "spring", "martial", *model).out
