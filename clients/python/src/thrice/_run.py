"""One run: its brief, its root agent and how it ended."""

from dataclasses import replace
from typing import Any

from ._agent import Agent, describe
from ._encode import clip, now
from ._guard import Guard
from ._record import Record
from ._wire import Brief, GuardAnswer, OutcomeStatus


class Run(Agent):
    """Made by `Thrice.run`. Set the attributes after `id` and `brief` to have them in the outcome."""

    def __init__(self, id: str, brief: Brief, guard: Guard) -> None:
        super().__init__(Record(id), guard)
        self.id = id
        self.brief = brief
        self.status: OutcomeStatus = "unknown"
        self.summary: str | None = None
        self.stop_reason: str | None = None
        self.model: str | None = None
        self.approach: str | None = None
        self.tier: str | None = None

    def open(self, turn: str) -> GuardAnswer:
        """Begin a new turn of the user's, and with it a new episode."""
        self._guard = replace(self._guard, turn=turn)
        return self._guard.post("open", turn=turn)

    def restart(self) -> GuardAnswer:
        """Tell the guard that the host restarted."""
        return self._guard.post("restart")

    def _interrupt(self, error: BaseException) -> None:
        if isinstance(error, SystemExit) and not error.code:
            return
        self.status = "failed" if isinstance(error, Exception | SystemExit) else "cancelled"
        self.stop_reason = clip(describe(error))

    def _outcome(self, handoff: str | None) -> dict[str, Any]:
        parts = self._record.end()
        return {
            "type": "outcome",
            "id": self.id,
            "at": now(),
            "status": self.status,
            "summary": self.summary,
            "stop_reason": self.stop_reason,
            "model": self.model,
            "attempt": {"approach": self.approach, "tier": self.tier} if self.approach or self.tier else None,
            # The failure may be in what was dropped, so such a run must not prove a lesson.
            "handoff": handoff if self._record.complete else None,
            **parts,
        }
