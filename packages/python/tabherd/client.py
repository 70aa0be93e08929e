"""The requests of `/v1`, on the standard library alone."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from .types import Action, Credential, File, Login, Run, RunOptions, Token, TokenOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

DEFAULT_URL = "http://127.0.0.1:7420"
MAX_WAIT_SECONDS = 45
# Longer than the daemon waits before it answers.
SILENCE_TIMEOUT_SECONDS = 120
UNFINISHED = ("queued", "running", "waiting")


class TabherdError(Exception):
    """The daemon refused a request. `status` is the HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} (HTTP {self.status})"


class Client:
    """Acts as one token. It may be shared between threads, and tries no change twice.

    The arguments default to TABHERD_TOKEN and TABHERD_URL. `url` is the daemon's address, or its MCP address.
    """

    def __init__(self, token: str | None = None, url: str | None = None) -> None:
        # An empty token is a mistake, and must not stand for the environment's, which may have more grants.
        self._token = (os.environ.get("TABHERD_TOKEN", "") if token is None else token).strip()
        if not self._token:
            raise ValueError("give a token, or set TABHERD_TOKEN; `tabherd token create` makes one")
        self._url = urlsplit(url or os.environ.get("TABHERD_URL") or DEFAULT_URL)
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ValueError(f"the daemon's address must look like {DEFAULT_URL}")

    def run(self, goal: str, **options: Unpack[RunOptions]) -> Run:
        """Starts a run and waits for its end. Check its `status`: a run that failed is no exception."""
        return self.wait(self.start(goal, **options))

    def start(self, goal: str, **options: Unpack[RunOptions]) -> str:
        """Starts a run, and gives its id."""
        return str(self._json("POST", "runs", {"goal": goal, **options})["id"])

    def resume(self, run: str, goal: str, **options: Unpack[RunOptions]) -> str:
        """Gives a run more steps, or asks it a follow-up. Gives the id to follow."""
        return str(self._json("POST", f"runs/{_segment(run)}/resume", {"goal": goal, **options})["id"])

    def wait(self, run: str, timeout: float = float("inf")) -> Run:
        """Gives the run once it has ended, or as it is after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while True:
            seconds = min(max(deadline - time.monotonic(), 0), MAX_WAIT_SECONDS)
            found: Run = self._json("GET", f"runs/{_segment(run)}?wait_ms={round(seconds * 1000)}")["run"]
            if found["status"] not in UNFINISHED or time.monotonic() >= deadline:
                return found

    def actions(self, run: str) -> Iterator[Action]:
        """Yields each of the run's actions as it happens, until the run ends."""
        seen = 0
        while True:
            with self._send("GET", f"runs/{_segment(run)}/events", headers={"Last-Event-ID": str(seen)}) as events:
                kind = b""
                for line in events:
                    field, _, value = line.partition(b":")
                    if field == b"event":
                        kind = value.strip()
                    elif field == b"data" and kind == b"end":
                        return
                    elif field == b"data" and kind == b"action":
                        seen += 1
                        yield json.loads(value)
            # The stream ends early when the run moves to another node.
            time.sleep(1)

    def cancel(self, run: str) -> Run:
        found: Run = self._json("DELETE", f"runs/{_segment(run)}")["run"]
        return found

    def upload(self, name: str, content: bytes) -> File:
        """Keeps a file, in place of any of that name. A run's `files` takes the `name` that this gives."""
        with self._send("PUT", f"files/{_segment(name)}", content) as response:
            file: File = json.load(response)
            return file

    def download(self, name: str) -> bytes:
        with self._send("GET", f"files/{_segment(name)}") as response:
            return response.read()

    def remove_file(self, name: str) -> None:
        self._json("DELETE", f"files/{_segment(name)}")

    def create_token(self, agent: str, **options: Unpack[TokenOptions]) -> Credential:
        """Makes a token for an agent of the project. This and the methods below need a project key."""
        credential: Credential = self._json("POST", "tokens", {"agent": agent, **options})
        return credential

    def tokens(self) -> list[Token]:
        return list(self._json("GET", "tokens"))

    def revoke_token(self, id: str) -> None:
        self._json("DELETE", f"tokens/{_segment(id)}")

    def save_login(
        self,
        site: str,
        username: str,
        password: str,
        *,
        agents: list[str],
        totp_seed: str | None = None,
        replace: bool = False,
    ) -> None:
        login = {"site": site, "username": username, "password": password, "totp_seed": totp_seed}
        self._json("POST", "logins", {**login, "agents": agents, "replace": replace})

    def logins(self) -> list[Login]:
        return list(self._json("GET", "logins"))

    def remove_login(self, site: str, username: str) -> None:
        self._json("POST", "logins/remove", {"site": site, "username": username})

    def delete_agent(self, name: str) -> None:
        self._json("DELETE", f"agents/{_segment(name)}")

    def _json(self, method: str, path: str, body: object = None) -> Any:
        with self._send(method, path, None if body is None else json.dumps(body).encode()) as response:
            return json.load(response)

    @contextmanager
    def _send(
        self, method: str, path: str, body: bytes | None = None, headers: Mapping[str, str] = {}
    ) -> Iterator[HTTPResponse]:
        # urllib would hand the token to a proxy from the environment, and to wherever a redirect leads.
        connect = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        base = self._url.path.rstrip("/").removesuffix("/mcp")
        with closing(connect(self._url.netloc, timeout=SILENCE_TIMEOUT_SECONDS)) as connection:
            connection.request(method, f"{base}/v1/{path}", body, {"Authorization": f"Bearer {self._token}", **headers})
            response = connection.getresponse()
            if response.status >= 300:
                is_ours = response.headers.get_content_type() == "application/json"
                raise TabherdError(
                    response.status, json.load(response).get("error", "") if is_ours else response.reason
                )
            yield response


def _segment(name: str) -> str:
    return quote(name, safe="")
