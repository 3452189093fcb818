"""Whatever the server does, the agent goes on."""

import socket
import unittest
from typing import Any

from support import ALLOW, HANG_UP, Fake, Received, accept
from thrice import Brief, Thrice

TROUBLES = [HANG_UP, (503, {}), (401, {}), (200, b"<html>"), (200, {}), (200, ALLOW | {"lessons": 7})]


class FailOpen(unittest.TestCase):
    def work(self, client: Thrice) -> None:
        with client.run(id="run", plan="Test the cart", guard="enforce") as run:
            self.assertEqual(run.brief, Brief())
            for _ in range(3):
                with run.call("bash", command="make") as call:
                    call.result(exit_code=2)
                self.assertEqual((call.allowed, call.text), (True, ""))

    def test_after_trouble_nothing_is_asked_and_no_handoff_is_named(self) -> None:
        for trouble in TROUBLES:
            with self.subTest(trouble), self.assertLogs("thrice"):
                fake = Fake(
                    self, lambda got, bad=trouble: accept(got) if got.is_events else bad, cool_off=600
                )
                self.work(fake.client)
                self.assertEqual(fake.actions, ["brief", "ask"])
                [outcome] = fake.events
                self.assertEqual(len(outcome["steps"]), 3)
                self.assertNotIn("handoff", outcome)

    def test_a_server_that_is_down_or_never_answers(self) -> None:
        for listens in (False, True):
            with self.subTest(listens), socket.socket() as port, self.assertLogs("thrice") as logs:
                port.bind(("127.0.0.1", 0))
                if listens:
                    port.listen()
                url = f"http://127.0.0.1:{port.getsockname()[1]}"
                with Thrice(url, timeout=0.05, guard_timeout=0.05, cool_off=600) as client:
                    self.work(client)
                    self.assertFalse(client.flush())
                self.assertEqual(sum("going on without" in line for line in logs.output), 2)
                self.assertIn("WARNING:thrice:dropped event run: not confirmed before closing", logs.output)

    def test_the_guard_is_asked_again_after_the_cool_off(self) -> None:
        answers = [(200, ALLOW | {"text": "back"}), HANG_UP]
        fake = Fake(self, lambda request: answers.pop() if answers else accept(request), cool_off=0)
        with self.assertLogs("thrice"), fake.client.run() as run:
            self.assertEqual([run.note("a").text, run.note("b").text], ["", "back"])

    def test_a_call_polls_while_it_is_told_to_wait(self) -> None:
        decisions = ["deny", "wait", "wait"]

        def answer(request: Received) -> tuple[int, Any]:
            return (200, ALLOW | {"decision": decisions.pop()}) if decisions else accept(request)

        fake = Fake(self, answer)
        with fake.client.run(guard="enforce") as run, run.call("bash", command="make") as call:
            self.assertFalse(call.allowed)
        self.assertEqual(fake.actions, ["ask"] * 3)
        self.assertEqual(len({request.data for request in fake.received[:3]}), 1)

    def test_a_call_that_has_waited_too_long_goes_ahead(self) -> None:
        fake = Fake(self, lambda _: (200, ALLOW | {"decision": "wait", "text": "Wait."}), guard_wait=0)
        with (
            self.assertLogs("thrice") as logs,
            fake.client.run(guard="enforce") as run,
            run.call("bash") as call,
        ):
            self.assertEqual((call.allowed, call.text), (True, ""))
        self.assertIn("kept waiting", logs.output[0])

    def test_settings_that_could_never_work_are_refused_at_once(self) -> None:
        self.assertRaisesRegex(ValueError, "URL", Thrice, "127.0.0.1:7333")
        self.assertRaisesRegex(ValueError, "token", Thrice, token="two\nlines")
