import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client
from support.stack import unique
from support.talking import action, texts, write


async def test_a_message_is_received_given_back_and_finished(server):
    agent, sender = server.agent(), unique()
    name = action(server, sender, agent=agent.name, retry_after=[0])
    write(server, sender, "hello")
    headers = {"Authorization": f"Bearer {agent.key}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60) as http,
        mcp.Client(streamable_http_client(f"{agent.url}/mcp", http_client=http)) as session,
    ):

        async def receive():
            result = await session.call_tool("receive_message", {"action": name})
            message = result.structured_content["message"]
            assert message["text"] == "hello"
            return {key: message[key] for key in ("message_id", "lease")}

        first = await receive()
        await session.call_tool("fail_message", first | {"error": "busy"})
        second = await receive()
        assert (await session.call_tool("finish_message", first | {"reply": "stale"})).is_error
        assert not (await session.call_tool("finish_message", second | {"reply": "hi"})).is_error
    assert texts(server, sender) == ["hi"]
