"""Collects the parts of one outcome, from any thread."""

import threading
from collections.abc import Mapping
from typing import Any, Literal

from ._http import log

Part = Literal["steps", "checks", "observations"]
PARTS_MAX: dict[Part, int] = {"steps": 10_000, "checks": 10_000, "observations": 1_000}


class Record:
    def __init__(self, run_id: str) -> None:
        self._run_id = run_id
        self._lock = threading.Lock()
        self._parts: dict[Part, list[Mapping[str, Any]]] = {part: [] for part in PARTS_MAX}
        self._ended = False
        self.complete = True

    def add(self, part: Part, value: Mapping[str, Any]) -> int | None:
        """Give the value's index, or None if it cannot be kept."""
        with self._lock:
            values = self._parts[part]
            if self._ended:
                log.warning("run %s has ended: dropped one of its %s", self._run_id, part)
            elif len(values) < PARTS_MAX[part]:
                values.append(value)
                return len(values) - 1
            elif self.complete:
                self.complete = False
                log.warning("run %s has over %d %s: dropping the rest", self._run_id, len(values), part)
            return None

    def end(self) -> dict[str, Any]:
        with self._lock:
            self._ended = True
            # Copies, because a call on another thread may still be writing its step.
            return {
                part: [dict(value) for value in values]
                for part, values in self._parts.items()
                if values or part == "steps"
            }
