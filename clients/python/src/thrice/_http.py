"""Sends one request, and tells a server that is away from one that refuses."""

import json
import logging
import re
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, TypeVar, cast
from urllib.parse import quote, urlsplit

from ._encode import encode, utf8
from ._wire import Brief, GuardAnswer, parse

log = logging.getLogger("thrice")
Answer = TypeVar("Answer", Brief, GuardAnswer)


def segment(name: str) -> str:
    return quote(utf8(name), safe="")


@dataclass(frozen=True)
class Reply:
    """An answer, or with status 0 the lack of one."""

    status: int
    problem: str
    body: dict[str, Any] = field(default_factory=dict)
    retry_after: float = 0

    @property
    def away(self) -> bool:
        return self.status in (0, 408, 429) or self.status >= 500


class Server:
    """An address and a token. Redirects are not followed, so the token goes nowhere else."""

    def __init__(self, url: str, token: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("the server must be an http:// or https:// URL")
        if not re.fullmatch("[!-~]*", token):
            raise ValueError("the token must be printable ASCII without spaces")
        self._connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        self._address = parts.hostname, parts.port or self._connect.default_port
        self._prefix = parts.path.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"}

    def post(self, path: str, data: bytes, timeout: float, media_type: str = "application/json") -> Reply:
        try:
            with closing(self._connect(*self._address, timeout=timeout)) as connection:
                headers = {**self._headers, "Content-Type": media_type}
                connection.connect()
                # A server that refuses a body unread may have answered before it closed.
                with suppress(BrokenPipeError, ConnectionResetError):
                    connection.request("POST", self._prefix + path, data, headers)
                response = connection.getresponse()
                raw = response.read()
        except (OSError, HTTPException, ValueError) as error:
            return Reply(0, f"{type(error).__name__}: {error}")
        try:
            body = parse(dict, json.loads(raw))
        except (ValueError, TypeError):
            if response.status == 200:
                return Reply(0, "the answer is not a JSON object")
            body = {}
        pause = response.getheader("Retry-After", "")
        problem = f"{response.status} {body.get('detail', response.reason)}"
        return Reply(response.status, problem, body, float(pause) if pause.isdecimal() else 0)


class Line:
    """Requests that an agent waits for: one try each, and none for a while after the server was away."""

    def __init__(self, server: Server, name: str, timeout: float, cool_off: float) -> None:
        self._server, self._name, self._timeout, self._cool_off = server, name, timeout, cool_off
        self._quiet_until = 0.0

    def ask(self, path: str, request: Mapping[str, Any], kind: type[Answer]) -> Answer | None:
        if time.monotonic() < self._quiet_until:
            return None
        reply = self._post(path, encode(request))
        if reply.status == 200:
            try:
                parse(str, reply.body.get("text"))
                return cast(Answer, parse(kind, reply.body))
            except TypeError as error:
                reply = Reply(0, f"the answer is not Thrice's: {error}")
        # A bad token fails every call alike.
        if reply.away or reply.status in (401, 403):
            self._quiet_until = time.monotonic() + self._cool_off
            log.warning("going on without the %s for %g s: %s", self._name, self._cool_off, reply.problem)
        else:
            log.warning("a request for the %s was refused: %s", self._name, reply.problem)
        return None

    def _post(self, path: str, data: bytes) -> Reply:
        # A socket's timeout covers neither looking up the name nor an answer that trickles in.
        reply: Future[Reply] = Future()
        try:
            threading.Thread(
                target=lambda: reply.set_result(self._server.post(path, data, self._timeout)), daemon=True
            ).start()
            return reply.result(self._timeout)
        except TimeoutError:
            return Reply(0, f"no answer in {self._timeout:g} s")
        except RuntimeError as error:
            return Reply(0, str(error))
