"""The entry point: settings, briefs and the block that makes a run."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

from ._encode import encode
from ._guard import Guard, GuardMode
from ._http import Line, Server, segment
from ._outbox import Outbox, Queued
from ._run import Run
from ._wire import Brief, Tier


class Thrice:
    """A client for one scope, which threads may share. Times are in seconds.

    An ill-formed server or token raises ValueError here. Later trouble goes to the logger `thrice`.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        scope: str | None = None,
        *,
        timeout: float = 5,
        guard_timeout: float = 1,
        guard_wait: float = 150,
        cool_off: float = 30,
        queue_bytes: int = 64 * 1024 * 1024,
    ) -> None:
        http = Server(
            server or os.environ.get("THRICE_SERVER") or "http://127.0.0.1:7333",
            (token or os.environ.get("THRICE_TOKEN", "")).strip(),
        )
        scope = scope or os.environ.get("THRICE_SCOPE") or "default"
        self._path = f"/v1/scopes/{segment(scope)}"
        self._briefs = Line(http, "brief", timeout, cool_off)
        self._guard = Line(http, "guard", guard_timeout, cool_off)
        self._guard_wait = guard_wait
        self._outbox = Outbox(http, scope, timeout, queue_bytes)

    @contextmanager
    def run(
        self,
        *,
        task: str | None = None,
        plan: str | None = None,
        id: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        objective: str | None = None,
        labels: Mapping[str, str] | None = None,
        guard: GuardMode = "advise",
        conversation: str | None = None,
        turn: str | None = None,
        subagent: str | None = None,
        holdout: int | None = None,
        max_bytes: int | None = None,
        base_tier: Tier | None = None,
        attempt_budget: int | None = None,
    ) -> Iterator[Run]:
        """Get a brief if there is a task or a plan, and send the outcome however the block ends."""
        id = id or str(uuid.uuid4())
        brief = Brief(tier=base_tier or "best-value")
        if task or plan:
            request = {
                "task": task,
                "plan": plan,
                "holdout": holdout,
                "max_bytes": max_bytes,
                "base_tier": base_tier,
                "attempt_budget": attempt_budget,
            }
            brief = self._briefs.ask(f"{self._path}/brief", request, Brief) or brief
        handoff = self.send(brief.handoff) if brief.handoff else None
        path = f"{self._path}/episodes/{segment(_episode(conversation or id))}"
        # Otherwise one stopped episode would hold up the rest of the conversation.
        if conversation and not subagent:
            turn = turn or id
        run = Run(id, brief, Guard(self._guard, path, guard, self._guard_wait, turn, subagent))
        run.model = model
        try:
            yield run
        except BaseException as error:
            run._interrupt(error)
            raise
        finally:
            about = {"task": task, "conversation": conversation, "agent": agent, "objective": objective}
            self.send({**run._outcome(handoff), **about, "labels": labels})
            self._outbox.settle()

    def explain(
        self,
        error: str | bytes,
        *,
        command: str | None = None,
        tool: str | None = None,
        max_bytes: int | None = None,
    ) -> Brief:
        """Get the lessons that fit an error. Nothing is recorded."""
        request = {"error": error, "command": command, "tool": tool, "max_bytes": max_bytes}
        return self._briefs.ask(f"{self._path}/brief", request, Brief) or Brief()

    def send(self, event: Mapping[str, Any]) -> str | None:
        """Queue any event, with a new id if it has none. Give the id, or None if it was dropped."""
        id = str(event.get("id") or uuid.uuid4())
        return id if self._outbox.put(Queued(id, encode({**event, "id": id}))) else None

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until the server has answered for every queued event, and say whether it has."""
        return self._outbox.flush(timeout)

    def close(self, timeout: float | None = None) -> None:
        """Flush, then drop and log what is left. This also happens at exit."""
        self._outbox.close(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _episode(name: str) -> str:
    # Proxies and URL parsers take these two for steps in the path, however they are quoted.
    return f"_{name}" if name in (".", "..") else name
