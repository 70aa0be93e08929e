"""Has subagents look up prices in parallel, and gets each as a typed value.

Usage: pip install mcp && python3 orchestrator.py http://127.0.0.1:8765 Mug Teapot
"""

import asyncio
import json
import os
import sys
from dataclasses import dataclass

from mcp import Client, StdioServerParameters
from mcp.types import TextContent
from pydantic import BaseModel


class Price(BaseModel):
    name: str
    euros: float


@dataclass
class Reply:
    fields: dict[str, str]
    view: str


async def show_progress(progress: float, total: float | None, message: str | None) -> None:
    print(message, file=sys.stderr)


async def call(tabherd: Client, tool: str, **arguments: object) -> Reply:
    """Reads `name: value` lines only outside <page>, since what stands inside comes from the web."""
    answer = await tabherd.call_tool(tool, arguments, progress_callback=show_progress)
    text = "".join(part.text for part in answer.content if isinstance(part, TextContent))
    if answer.is_error:
        raise RuntimeError(text)
    before, _, rest = text.partition("<page>\n")
    view, _, after = rest.partition("\n</page>")
    return Reply(dict(line.split(": ", 1) for line in (before + after).split("\n") if ": " in line), view)


async def result_of(tabherd: Client, task: str) -> str:
    """Gives a result's JSON, however long it is."""
    parts = []
    cursor: str | None = "result"
    while cursor:
        reply = await call(tabherd, "task_status", task=task, cursor=cursor)
        parts.append(reply.view)
        cursor = reply.fields.get("more")
    return "".join(parts)


async def look_up(tabherd: Client, shop: str, name: str) -> str:
    schema = json.dumps(Price.model_json_schema())
    goal = "Find the price of ${name}"
    reply = await call(tabherd, "browser_use", goal=goal, vars={"name": name}, url=shop, schema=schema)
    task = reply.fields["task"]
    while reply.fields["status"] in ("queued", "running", "waiting"):
        reply = await call(tabherd, "task_status", task=task, wait_ms=45000)
    if reply.fields["status"] != "done":
        return f"{name}: {reply.fields['status']}"
    price = Price.model_validate_json(await result_of(tabherd, task))
    return f"{price.name}: {price.euros:.2f} EUR"


async def main(shop: str, *names: str) -> None:
    # A daemon that this starts needs the model's key, and the package passes on no variables by itself.
    grants = ["--can", "browser_use", "--site", shop]
    server = StdioServerParameters(command="tabherd", args=["mcp", *grants], env=dict(os.environ))
    async with Client(server) as tabherd:
        print(*await asyncio.gather(*(look_up(tabherd, shop, name) for name in names)), sep="\n")


asyncio.run(main(*sys.argv[1:]))
