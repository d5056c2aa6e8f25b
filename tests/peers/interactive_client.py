"""Uses cancellation, elicitation and list changes with the official Python SDK, and reports them.

Usage: interactive_client.py VERSION COMMAND ARGUMENT...
"""

import asyncio
import json
import sys
from contextlib import AsyncExitStack

from mcp import Client, StdioServerParameters, types

MODERN = "2026-07-28"


class ClientScenario:
    def __init__(self) -> None:
        self.progress: list[float] = []
        self.elicitations: list[str] = []
        self.started = asyncio.Event()
        self.tools_changed = asyncio.Event()

    async def on_progress(self, progress: float, total: float | None, message: str | None) -> None:
        self.progress.append(progress)
        self.started.set()

    async def on_elicitation(
        self, context: object, params: types.ElicitRequestParams
    ) -> types.ElicitResult:
        self.elicitations.append(params.message)
        return types.ElicitResult(action="accept", content={"name": "Ada", "color": "green"})

    async def on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.tools_changed.set()

    async def cancel_once_started(self, client: Client) -> None:
        call = asyncio.create_task(client.call_tool("stall", progress_callback=self.on_progress))
        await self.started.wait()
        call.cancel()
        await asyncio.wait([call])

    async def add_tool(self, client: Client) -> None:
        async with AsyncExitStack() as stack:
            if client.protocol_version == MODERN:
                await stack.enter_async_context(client.listen(tools_list_changed=True))
            await client.call_tool("one_test_trigger_tool_change")
            await self.tools_changed.wait()


async def list_tool_names(client: Client) -> set[str]:
    return {tool.name for tool in (await client.list_tools()).tools}


async def main(version: str, command: str, *arguments: str) -> None:
    scenario = ClientScenario()
    async with Client(
        StdioServerParameters(command=command, args=list(arguments)),
        mode="auto" if version == MODERN else "legacy",
        elicitation_callback=scenario.on_elicitation,
        message_handler=scenario.on_message,
    ) as client:
        initial_names = await list_tool_names(client)
        await scenario.cancel_once_started(client)
        result = (await client.call_tool("two_test_input_required_result_multi_round")).content[0]
        await scenario.add_tool(client)
        report = {
            "version": client.protocol_version,
            "progress": scenario.progress,
            "elicitations": scenario.elicitations,
            "result": result.text if isinstance(result, types.TextContent) else None,
            "added": sorted(await list_tool_names(client) - initial_names),
        }
    json.dump(report, sys.stdout)


asyncio.run(asyncio.wait_for(main(*sys.argv[1:]), timeout=300))
