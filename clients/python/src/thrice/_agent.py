"""What an agent does during a run: calls, checks and words with the guard."""

import subprocess
import time
import traceback
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ._encode import clip, now
from ._guard import Guard
from ._record import Record
from ._wire import CheckStatus, GuardAnswer, Step, StepStatus


@dataclass
class Call:
    """A tool call: its step, the reference that cites it, and what the guard said before and after."""

    step: Step
    ref: str | None
    before: GuardAnswer = field(default_factory=GuardAnswer)
    after: GuardAnswer = field(default_factory=GuardAnswer)

    @property
    def allowed(self) -> bool:
        """False if the guard denied the call, which must then not be made."""
        return self.before.decision != "deny"

    @property
    def text(self) -> str:
        """What to tell the model along with the call's result, or nothing."""
        return "\n\n".join(text for text in dict.fromkeys([self.before.text, self.after.text]) if text)

    def result(
        self,
        status: StepStatus | None = None,
        *,
        exit_code: int | None = None,
        output: str | bytes | None = None,
    ) -> None:
        """Say how the call ended. Without a status, an exit code other than 0 makes it an error."""
        self.step["status"] = status or ("error" if exit_code else "ok")
        self.step["exit_code"] = exit_code
        self.step["output"] = None if output is None else clip(output)


class Agent:
    """A run's root agent or one of its sub-agents. All share one outcome and one episode."""

    def __init__(self, record: Record, guard: Guard) -> None:
        self._record, self._guard = record, guard

    @contextmanager
    def call(
        self,
        tool: str,
        *,
        command: str | None = None,
        target: str | None = None,
        input: str | None = None,
        id: str | None = None,
    ) -> Iterator[Call]:
        """Ask the guard, then time the block and report it. The block must heed `Call.allowed`."""
        guard, id = self._guard, id or str(uuid.uuid4())
        before = guard.ask(call=id, tool=tool, command=command, target=target, input=input)
        call = self._add(
            Step(tool=tool, status="unknown", command=command, target=target, input=input, at=now())
        )
        call.before = before
        if not call.allowed:
            call.result("denied", output=before.text)
        started = time.monotonic()
        try:
            yield call
        except BaseException as error:
            if call.step["status"] == "unknown":
                _record_exception(call, error)
            raise
        finally:
            if call.allowed or call.step["status"] != "denied":
                call.step["duration_ms"] = round(1000 * (time.monotonic() - started))
                call.after = guard.tell("report", call=id, step=call.step)

    def step(
        self,
        tool: str,
        status: StepStatus | None = None,
        *,
        command: str | None = None,
        target: str | None = None,
        input: str | None = None,
        exit_code: int | None = None,
        output: str | bytes | None = None,
        duration_ms: int | None = None,
        id: str | None = None,
    ) -> Call:
        """Record and report a call that has been made without asking."""
        call = self._add(Step(tool=tool, status="unknown", command=command, target=target, input=input))
        call.result(status, exit_code=exit_code, output=output)
        call.step["duration_ms"] = None if duration_ms is None else round(duration_ms)
        call.after = self._guard.tell("report", call=id or str(uuid.uuid4()), step=call.step)
        return call

    def check(
        self,
        name: str,
        status: CheckStatus,
        *,
        evidence: Iterable[Call | str] = (),
        details: str | None = None,
    ) -> None:
        """Record a check. It counts only with evidence: calls, or references such as `event:ID`."""
        check = {"name": name, "status": status, "details": details, "evidence": _refs(evidence)}
        self._record.add("checks", check)

    def observe(self, text: str, *, evidence: Iterable[Call | str] = ()) -> None:
        """Record an observation, with evidence as for a check."""
        self._record.add("observations", {"text": text, "evidence": _refs(evidence)})

    def note(self, text: str) -> GuardAnswer:
        """Give the guard a diagnosis of the last failure."""
        return self._guard.tell("note", text=text)

    def rejection(self) -> GuardAnswer:
        """Tell the guard that the host's own reviewer rejected a proposed action."""
        return self._guard.tell("rejection")

    def rescope(self) -> GuardAnswer:
        """Tell the guard that this agent's scope of work changed, which ends its grants."""
        return self._guard.post("rescope", task=self._guard.task)

    def subagent(self, name: str) -> "Agent":
        """An agent that the guard knows as the task `name`."""
        return Agent(self._record, replace(self._guard, task=name))

    def _add(self, step: Step) -> Call:
        index = self._record.add("steps", step)
        return Call(step, None if index is None else f"step:{index}")


def _refs(evidence: Iterable[Call | str]) -> list[str] | None:
    refs = (item.ref if isinstance(item, Call) else item for item in evidence)
    return [ref for ref in refs if ref] or None


def describe(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def _record_exception(call: Call, error: BaseException) -> None:
    status: StepStatus = "error" if isinstance(error, Exception) else "cancelled"
    if isinstance(error, TimeoutError | subprocess.TimeoutExpired):
        status = "timeout"
    printed = ""
    if isinstance(error, subprocess.CalledProcessError | subprocess.TimeoutExpired):
        # The cause is in what the process printed, not in the exception's message.
        printed = "\n".join(clip(stream) for stream in (error.stdout, error.stderr) if stream)
    exit_code = error.returncode if isinstance(error, subprocess.CalledProcessError) else None
    call.result(status, exit_code=exit_code, output=printed or describe(error))
