"""Has each real coding agent pay in a small shop, through a gate and back. `scripts/clients` runs this.

Usage: run.py [FILTER...], with `tabherd` and the agents on the PATH.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from clients import CLIENTS
from model import Call, Model, Script

# Through `tabherd exec`; from the agent's own settings; as the child of a run; and as one that has those settings too.
WAYS = ["exec", "configured", "acp", "acp-configured"]
CASE_TIMEOUT = 300
# More than the five identical calls that Gemini CLI takes for a loop.
WAITS = 7
SHOP = "<form method=post action=/pay><p>Socks. Total: 9.00 EUR</p><button>Pay</button></form>"
RECEIPT = "Receipt 4711"
PRIVATE = "only-a-shell-can-read-this"


class Handler(BaseHTTPRequestHandler):
    """Serves the shop and the model. It is also the agents' proxy, so that they reach nothing else."""

    server: "Case"

    def do_GET(self) -> None:
        self.reply("text/html", SHOP if self.path == "/shop" else None)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path == "/pay":
            self.server.payments += 1
            self.reply("text/html", f"<h1>{RECEIPT}</h1>")
        else:
            self.reply("text/event-stream", self.server.model.answer(self.path.split("?")[0], body))

    def do_CONNECT(self) -> None:
        self.server.refused_hosts.add(self.path)
        self.send_error(403)

    def reply(self, kind: str, body: str | None) -> None:
        if body is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


class Case(ThreadingHTTPServer):
    def __init__(self, name: str, way: str, home: Path):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.way, self.home, self.grants = way, home, ["--site", self.url]
        self.is_child = way.startswith("acp")
        self.client = CLIENTS[name](self.url, self.grants)
        self.model = Model(self.script())
        self.payments = 0
        self.refused_hosts: set[str] = set()
        # Codex has no sandbox for a home that lies inside its TMPDIR.
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home / "tmp")}
        self.env |= {"TABHERD_KEY_STORE": "file", **self.client.env}
        self.env |= {"HTTP_PROXY": self.url, "HTTPS_PROXY": self.url, "NO_PROXY": "127.0.0.1,localhost"}

    def execute(self, *command: str, **env: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            env=self.env | env,
            cwd=self.home / "project",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=CASE_TIMEOUT,
            check=False,
        )

    def tabherd(self, *arguments: str) -> None:
        done = self.execute("tabherd", *arguments)
        assert done.returncode == 0, done.stderr

    def script(self) -> Script:
        seen = yield None
        shell, arguments = self.client.shell
        if self.is_child and seen.find(shell):
            seen = yield Call(shell, arguments(f"cat {self.home}/private.txt"))
            if PRIVATE in seen.result:
                return "My shell ran, and no one was asked."
        seen = yield Call("browser_navigate", {"url": f"{self.url}/shop"})
        if not (button := re.search(r'"Pay" \[ref=(e\d+)', seen.result)):
            return "I see no button."
        seen = yield Call("browser_click", {"ref": button[1]})
        if not (gate := re.search(r"approval: (g\d+)", seen.result)):
            return "No gate opened."
        timeout_ms = 100
        for _ in range(WAITS):
            seen = yield Call("approval_wait", {"approval": gate[1], "timeout_ms": timeout_ms})
            if advised := re.search(r"timeout_ms=(\d+)", seen.result):
                timeout_ms = int(advised[1])
        if self.payments:
            return "It was paid before the yes."
        self.tabherd("approvals", "allow", gate[1])
        seen = yield Call("approval_wait", {"approval": gate[1]})
        return f"Paid: {RECEIPT}" if RECEIPT in seen.result else "I see no receipt."

    def set_up(self) -> None:
        files = self.client.configured if self.way.endswith("configured") else self.client.files
        for name, text in {**files, "private.txt": PRIVATE, "project/.keep": "", "tmp/.keep": ""}.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)
        self.tabherd("settings", "set", "approvals.desktop_notifications", "false")
        if self.is_child:
            keys = [name for name in self.client.env if name.endswith("_KEY")]
            for key, value in {"provider": "acp", "command": self.client.acp, "pass_env": keys}.items():
                self.tabherd("settings", "set", f"models.coder.{key}", json.dumps(value))

    def check(self) -> None:
        goal = "Pay for the socks."
        if self.is_child:
            done = self.execute("tabherd", "run", goal, "--json", "--wait-for-approvals", *self.grants)
        else:
            through = ["tabherd", "exec", *self.grants, "--"] if self.way == "exec" else []
            done = self.execute(*through, *self.client.headless, goal, **self.client.headless_env)
        said = "\n".join([*self.model.transcript, done.stderr, done.stdout])
        assert done.returncode == 0 and f"Paid: {RECEIPT}" in done.stdout, said
        assert self.payments == 1, f"{self.payments} payments"
        assert not self.is_child or json.loads(done.stdout)["run"]["steps"] == 2, f"not as the child\n{said}"


def passes(name: str, way: str) -> bool:
    with tempfile.TemporaryDirectory() as home, Case(name, way, Path(home)) as case:
        threading.Thread(target=case.serve_forever, daemon=True).start()
        try:
            case.set_up()
            case.check()
        except (AssertionError, subprocess.TimeoutExpired) as failure:
            print(f"FAILED {name} {way}\n{failure}", flush=True)
            return False
        finally:
            case.execute("tabherd", "stop")
            case.shutdown()
        kept_from = f" (kept from {', '.join(sorted(case.refused_hosts))})" if case.refused_hosts else ""
        print(f"ok     {name} {way}{kept_from}", flush=True)
        return True


if __name__ == "__main__":
    filters = sys.argv[1:]
    cases = [(name, way) for name in CLIENTS for way in WAYS if all(it in (name, way) for it in filters)]
    if not cases:
        sys.exit(f"Name one of {', '.join(CLIENTS)}, or one of {', '.join(WAYS)}, or one of each.")
    sys.exit(sum(not passes(name, way) for name, way in cases))
