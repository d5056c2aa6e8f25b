"""Calls each tool and reads each resource with the official Python SDK, and prints the results.

Usage: client.py VERSION (URL | COMMAND ARGUMENT...)
"""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters
from pydantic import BaseModel


def dump_model(model: BaseModel) -> object:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def main(version: str, server: str, *arguments: str) -> None:
    target = (
        server
        if server.startswith("http://")
        else StdioServerParameters(command=server, args=list(arguments))
    )
    async with Client(target, mode="auto" if version == "2026-07-28" else "legacy") as client:
        tools = (await client.list_tools()).tools
        resources = (await client.list_resources()).resources
        report = {
            "version": client.protocol_version,
            "tools": tools,
            "results": [await client.call_tool(tool.name) for tool in tools],
            "resources": resources,
            "contents": [
                (await client.read_resource(resource.uri)).contents[0] for resource in resources
            ],
        }
    json.dump(report, sys.stdout, default=dump_model)


asyncio.run(main(*sys.argv[1:]))
