"""FastMCP with an echo tool, at its fastest: stateless, JSON replies, uvloop and no access log."""

import socket
import sys

import uvicorn
from fastmcp import FastMCP

server = FastMCP("echo")


@server.tool(output_schema=None)
async def echo(text: str) -> str:
    """Returns the text that it is given."""
    return text


listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}/mcp", file=sys.stderr)
app = server.http_app(stateless_http=True, json_response=True)
uvicorn.Server(uvicorn.Config(app, log_level="error", loop="uvloop", http="httptools")).run(
    [listener]
)
