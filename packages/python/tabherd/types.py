"""The JSON that `/v1` takes and gives. The daemon may send further fields."""

from typing import Any, Literal, TypedDict

Status = Literal["queued", "running", "waiting", "done", "failed", "step_limit", "timed_out", "cancelled"]


class Grants(TypedDict, total=False):
    can: list[str]
    sites: list[str]


class TokenOptions(Grants, total=False):
    read_only: bool
    expires: str


class RunOptions(TypedDict, total=False):
    url: str
    schema: dict[str, Any]
    vars: dict[str, str]
    files: list[str]
    flow: str
    no_model: bool
    max_steps: int
    record: bool
    unattended: bool
    model: str
    child: Grants


class File(TypedDict):
    name: str
    url: str


class Usage(TypedDict):
    input_tokens: int
    output_tokens: int
    cached_tokens: int


class Run(TypedDict):
    id: str
    status: Status
    summary: str
    result: Any
    vars: dict[str, str]
    files: list[File]
    steps: int
    usage: Usage
    url: str | None
    can_continue: bool


class _Refusal(TypedDict, total=False):
    refusal: str


class Action(_Refusal):
    step: int
    words: str
    error: str | None
    tool: str
    arguments: dict[str, Any]


class Credential(TypedDict):
    id: str
    token: str
    url: str


class Token(TypedDict):
    id: str
    agent: str
    created: str
    expires: str | None


class Login(TypedDict):
    site: str
    username: str
    agents: list[str]
