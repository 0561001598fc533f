"""LangGraph's own suite for checkpointers, with every optional call."""

from langgraph.checkpoint.conformance import checkpointer_test, validate

from sessions.integrations.langgraph import SessionSaver


async def test_it_passes_langgraphs_conformance_suite(store):
    tenants = iter(range(100))

    @checkpointer_test(name="SessionSaver")
    async def fresh_saver():
        yield SessionSaver(store.scoped(str(next(tenants))))

    results = (await validate(fresh_saver)).results

    assert [failure for result in results.values() for failure in result.failures] == []
    assert len(results) >= 8 and all(each.tests_passed for each in results.values())
