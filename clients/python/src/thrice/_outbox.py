"""Delivers events in order and in batches, from a bounded queue and a background thread."""

import atexit
import os
import random
import threading
import time
from collections import deque
from dataclasses import dataclass
from itertools import islice
from weakref import WeakSet

from ._http import Reply, Server, log, segment

REQUEST_BYTES_MAX = 8 * 1024 * 1024
BATCH_EVENTS_MAX = 500
BATCH_BYTES_MAX = 4 * 1024 * 1024
UPLOAD_BYTES_PER_S_MIN = 100_000
BACKOFF_S_MIN = 0.1
# Below the default timeout, so that closing sees one more try.
BACKOFF_S_MAX = 4.0
RETRY_AFTER_S_MAX = 60.0


@dataclass(frozen=True, eq=False)
class Queued:
    """An event's bytes are fixed here, which makes every retry a duplicate."""

    id: str
    data: bytes


class Outbox:
    def __init__(self, server: Server, scope: str, timeout: float, bytes_max: int) -> None:
        self._server, self._timeout, self._bytes_max = server, timeout, bytes_max
        # Projected, so that the next attempt's brief knows of this one.
        self._path = f"/v1/events?scope={segment(scope)}&projected=true"
        self.reset()
        _outboxes.add(self)

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._queue: deque[Queued] = deque()
        self._bytes = 0
        self._sending = False
        self._troubled = False

    def put(self, event: Queued) -> bool:
        """A full queue drops the newcomer: dropping the oldest could orphan an outcome of its handoff."""
        if len(event.data) > REQUEST_BYTES_MAX:
            log.warning("dropped event %s: it is over 8 MiB", event.id)
            return False
        with self._changed:
            if self._bytes + len(event.data) > self._bytes_max:
                log.warning("dropped event %s: the queue is full", event.id)
                return False
            if not self._sending:
                try:
                    threading.Thread(target=self._drain, name="thrice", daemon=True).start()
                except RuntimeError as error:
                    log.warning("dropped event %s: %s", event.id, error)
                    return False
                self._sending = True
            self._queue.append(event)
            self._bytes += len(event.data)
            return True

    def flush(self, timeout: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(
                lambda: not self._queue, self._timeout if timeout is None else timeout
            )

    def settle(self) -> None:
        """Wait for delivery, but not on a server that is known to be in trouble."""
        with self._changed:
            if not self._changed.wait_for(lambda: not self._queue or self._troubled, self._timeout):
                self._troubled = True

    def close(self, timeout: float | None = None) -> None:
        with self._changed:
            if not self.flush(timeout):
                _log_dropped(list(self._queue), "not confirmed before closing")
                self._remove(list(self._queue))

    def _drain(self) -> None:
        count_max, backoff = BATCH_EVENTS_MAX, BACKOFF_S_MIN
        while batch := self._next_batch(count_max):
            data = b"\n".join(event.data for event in batch)
            timeout = self._timeout + len(data) / UPLOAD_BYTES_PER_S_MIN
            reply = self._server.post(self._path, data, timeout, "application/x-ndjson")
            with self._changed:
                self._troubled = reply.away
                self._changed.notify_all()
            if reply.away:
                pause = max(min(reply.retry_after, RETRY_AFTER_S_MAX), backoff * random.uniform(0.5, 1))
                log.warning("sending again in %.1f s: %s", pause, reply.problem)
                time.sleep(pause)
                backoff = min(2 * backoff, BACKOFF_S_MAX)
            elif reply.status == 413 and len(batch) > 1:
                count_max = len(batch) // 2
            else:
                _log_losses(batch, reply)
                self._remove(batch)
                backoff = BACKOFF_S_MIN

    def _next_batch(self, count_max: int) -> list[Queued]:
        batch: list[Queued] = []
        size = 0
        with self._changed:
            for event in islice(self._queue, count_max):
                size += len(event.data)
                if batch and size > BATCH_BYTES_MAX:
                    break
                batch.append(event)
            self._sending = bool(batch)
        return batch

    def _remove(self, batch: list[Queued]) -> None:
        with self._changed:
            for event in batch:
                # Closing may have emptied the queue while the batch was on its way.
                if self._queue and self._queue[0] is event:
                    self._bytes -= len(self._queue.popleft().data)
            self._changed.notify_all()


def _log_losses(batch: list[Queued], reply: Reply) -> None:
    results = reply.body.get("results")
    if not isinstance(results, list) or len(results) != len(batch):
        _log_dropped(batch, reply.problem)
        return
    for event, result in zip(batch, results, strict=True):
        if isinstance(result, dict) and result.get("result") == "rejected":
            log.warning(
                "event %s was rejected as %s: %s", event.id, result.get("reason"), result.get("message")
            )


def _log_dropped(events: list[Queued], why: str) -> None:
    for event in events:
        log.warning("dropped event %s: %s", event.id, why)


_outboxes: WeakSet[Outbox] = WeakSet()


@atexit.register
def _close_all() -> None:
    for outbox in list(_outboxes):
        outbox.close()


def _reset_all() -> None:
    # A forked child has no sending thread, and what is queued is its parent's to send.
    for outbox in list(_outboxes):
        outbox.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_all)
