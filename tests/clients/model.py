"""A scripted model behind the streaming protocols of Anthropic, OpenAI (Responses) and Gemini."""

import json
import secrets
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass
class Call:
    """A tool call. The tool is named as Tabherd or the client names it, without a server's prefix."""

    tool: str
    arguments: Json


@dataclass
class Seen:
    """What a request shows the model: each tool's name with its namespace, and the last result."""

    tools: dict[str, str | None]
    result: str

    def find(self, tool: str) -> str | None:
        return next((name for name in self.tools if name == tool or name.endswith(f"_{tool}")), None)


# A script gets each request, and returns the model's last words.
Script = Generator[Call | None, Seen, str]


def texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts(part)


def last_text(results: list[Any]) -> str:
    return "\n".join(texts(results[-1:]))


class Anthropic:
    def read(self, body: Json) -> Seen:
        parts = [part for it in body["messages"] if isinstance(it["content"], list) for part in it["content"]]
        results = [part["content"] for part in parts if part["type"] == "tool_result"]
        return Seen({tool["name"]: None for tool in body.get("tools", [])}, last_text(results))

    def write(self, move: Call | str, seen: Seen) -> list[Json]:
        if isinstance(move, Call):
            block = {"type": "tool_use", "id": f"toolu_{secrets.token_hex(8)}", "name": move.tool, "input": {}}
            delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(move.arguments)}, "tool_use"
        else:
            block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": move}, "end_turn"
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{secrets.token_hex(8)}", "type": "message", "role": "assistant", "model": "scripted"}
        return [
            {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
            {"type": "message_stop"},
        ]


class Responses:
    def read(self, body: Json) -> Seen:
        tools: dict[str, str | None] = {}
        for tool in body.get("tools", []):
            if tool["type"] == "namespace":
                tools.update({inner["name"]: tool["name"] for inner in tool["tools"]})
            else:
                tools[tool.get("name", tool["type"])] = None
        return Seen(tools, last_text([it["output"] for it in body["input"] if "output" in it]))

    def write(self, move: Call | str, seen: Seen) -> list[Json]:
        name = secrets.token_hex(8)
        item: Json
        if isinstance(move, Call):
            item = {"type": "function_call", "call_id": name, "name": move.tool, "namespace": seen.tools[move.tool]}
            item["arguments"] = json.dumps(move.arguments)
            deltas = []
        else:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": move}]}
            deltas = [{"type": "response.output_text.delta", "item_id": name, "delta": move}]
        item["id"] = name
        usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        return [
            {"type": "response.created", "response": {"id": name}},
            {"type": "response.output_item.added", "output_index": 0, "item": {**item, "content": []}},
            *deltas,
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": {"id": name, "usage": usage}},
        ]


class Gemini:
    def read(self, body: Json) -> Seen:
        tools = [tool["name"] for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])]
        parts = [part for content in body["contents"] for part in content["parts"]]
        results = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        return Seen(dict.fromkeys(tools), last_text(results))

    def write(self, move: Call | str, seen: Seen) -> list[Json]:
        part: Json = {"text": move}
        if isinstance(move, Call):
            part = {"functionCall": {"name": move.tool, "args": move.arguments}}
        return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


PROTOCOLS: dict[str, Anthropic | Responses | Gemini] = {
    "/v1/messages": Anthropic(),
    "/v1/responses": Responses(),
    ":streamGenerateContent": Gemini(),
}


class Model:
    def __init__(self, script: Script):
        self.script = script
        self.transcript: list[str] = []
        next(script)

    def answer(self, path: str, body: bytes) -> str | None:
        """The event stream that answers a request, or None if the path is of no protocol."""
        protocol = next((it for end, it in PROTOCOLS.items() if path.endswith(end)), None)
        if not protocol:
            return None
        seen = protocol.read(json.loads(body))
        # A request without tools is a client's own, such as for a session's title.
        events = protocol.write(self.move(seen) if seen.tools else "Nothing to add.", seen)
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        return "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events))

    def move(self, seen: Seen) -> Call | str:
        self.transcript.append(seen.result)
        try:
            call = self.script.send(seen)
        except StopIteration as end:
            return end.value or "That was all."
        assert call
        self.transcript.append(str(call))
        name = seen.find(call.tool)
        return Call(name, call.arguments) if name else f"I have no {call.tool}, only: {' '.join(seen.tools)}"
