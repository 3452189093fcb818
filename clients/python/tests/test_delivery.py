"""Events arrive in order and unchanged, or their loss is logged."""

import threading
import unittest
from typing import Any

from support import HANG_UP, Answer, Fake, Received, accept

MIB = 1024 * 1024


def evidence(id: str, **more: Any) -> dict[str, Any]:
    return {"type": "evidence", "id": id, "uri": "file:///log", **more}


class Delivery(unittest.TestCase):
    def send_together(self, events: list[dict[str, Any]], answer: Answer = accept, **settings: Any) -> Fake:
        """Holds a first event at the server, so that all the others are queued before any is sent."""
        arrived, queued = threading.Event(), threading.Event()

        def held(request: Received) -> tuple[int, Any]:
            if arrived.is_set():
                return answer(request)
            arrived.set()
            queued.wait()
            return accept(request)

        fake = Fake(self, held, **settings)
        fake.client.send(evidence("first"))
        self.assertTrue(arrived.wait(60))
        fake.received.clear()
        self.ids = [fake.client.send(event) for event in events]
        queued.set()
        self.assertTrue(fake.client.flush())
        return fake

    def test_events_go_in_order_in_batches_of_500(self) -> None:
        events = [evidence(f"e{n}") for n in range(1100)]
        fake = self.send_together(events)
        self.assertEqual([len(batch.values) for batch in fake.batches], [500, 500, 100])
        self.assertEqual(fake.events, events)

    def test_a_batch_is_bounded_in_bytes(self) -> None:
        fake = self.send_together([evidence(f"e{n}", text="x" * 500_000) for n in range(20)])
        self.assertEqual([len(batch.values) for batch in fake.batches], [8, 8, 4])

    def test_a_retry_has_the_same_bytes(self) -> None:
        troubles = [HANG_UP, (503, {}), (429, {}), (200, b"<html>")]
        fake = Fake(self, lambda request: troubles.pop() if troubles else accept(request))
        with self.assertLogs("thrice") as logs:
            id = fake.client.send({"type": "outcome"})
            self.assertTrue(fake.client.flush())
        self.assertEqual(fake.events, [{"type": "outcome", "id": id}] * 5)
        self.assertEqual(len(logs.output), 4)

    def test_a_batch_that_is_too_large_is_split_down_to_the_event_at_fault(self) -> None:
        taken: list[str] = []

        def answer(request: Received) -> tuple[int, Any]:
            if len(request.values) > 2 or b"huge" in request.data:
                return 413, {"detail": "too large"}
            taken.extend(event["id"] for event in request.values)
            return accept(request)

        with self.assertLogs("thrice") as logs:
            self.send_together([evidence(id) for id in ["a", "b", "c", "huge", "d"]], answer)
        self.assertEqual(taken, ["a", "b", "c", "d"])
        self.assertEqual(logs.output, ["WARNING:thrice:dropped event huge: 413 too large"])

    def test_a_refusal_is_read_though_the_server_closed_on_the_body(self) -> None:
        fake = Fake(self)
        fake.body_bytes_max = MIB
        with self.assertLogs("thrice") as logs:
            fake.client.send(evidence("big", uri="x" * 7 * MIB))
            fake.client.send(evidence("small"))
            self.assertTrue(fake.client.flush())
        self.assertEqual(fake.events, [evidence("small")])
        self.assertRegex(logs.output[-1], "dropped event big: 413")

    def test_a_full_queue_drops_the_newest(self) -> None:
        with self.assertLogs("thrice") as logs:
            fake = self.send_together([evidence(id, text="x" * 400) for id in "abc"], queue_bytes=1000)
        self.assertEqual(self.ids, ["a", "b", None])
        self.assertEqual(logs.output, ["WARNING:thrice:dropped event c: the queue is full"])
        self.assertEqual(fake.client.send(evidence("d", text="x" * 800)), "d")
        self.assertTrue(fake.client.flush())

    def test_an_event_over_8_mib_is_not_sent(self) -> None:
        fake = Fake(self)
        with self.assertLogs("thrice") as logs:
            self.assertIsNone(fake.client.send(evidence("big", uri="x" * 8 * MIB)))
        self.assertEqual(logs.output, ["WARNING:thrice:dropped event big: it is over 8 MiB"])

    def test_a_refusal_or_a_redirect_is_logged_and_not_repeated(self) -> None:
        for status in (401, 307):
            fake = Fake(self, lambda _, status=status: (status, {"detail": "no"}))
            with self.assertLogs("thrice") as logs:
                fake.client.send(evidence("a"))
                self.assertTrue(fake.client.flush())
            self.assertEqual(len(fake.received), 1)
            self.assertEqual(logs.output, [f"WARNING:thrice:dropped event a: {status} no"])
