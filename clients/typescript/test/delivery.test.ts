/** Events arrive in order and unchanged, or their loss is logged. */

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Event } from "thrice-client";
import { accept, fake, type Json, type Reply } from "./support.js";

const evidence = (id: string, more: Json = {}): Event => ({
  type: "evidence",
  id,
  uri: "file:///log",
  ...more,
});

for (const [name, count, text, sizes] of [
  ["events go in order in batches of 500", 1100, "", [500, 500, 100]],
  ["a batch is bounded in bytes", 20, "x".repeat(500_000), [8, 8, 4]],
] as const) {
  test(name, async (t) => {
    const { client, batches, events } = await fake(t);
    const sent = Array.from({ length: count }, (_, n) => evidence(`e${n}`, { text }));
    for (const event of sent) client.send(event);
    assert.ok(await client.flush());
    assert.deepEqual(
      batches().map((batch) => batch.values.length),
      sizes,
    );
    assert.deepEqual(events(), sent);
  });
}

test("a retry has the same bytes", async (t) => {
  const troubles: Reply[] = ["hang up", [503, {}], [429, {}], [200, "<html>"]];
  const { client, events, logs } = await fake(t, (got) => troubles.pop() ?? accept(got));
  const id = client.send({ type: "outcome" });
  assert.ok(await client.flush());
  assert.deepEqual(events(), Array(5).fill({ type: "outcome", id }));
  assert.equal(logs.length, 4);
});

test("a batch that is too large is split down to the event at fault", async (t) => {
  const taken: unknown[] = [];
  const { client, logs } = await fake(t, (got) => {
    if (got.values.length > 2 || got.data.includes("huge")) return [413, { detail: "too large" }];
    taken.push(...got.values.map((event) => event.id));
    return accept(got);
  });
  for (const id of ["a", "b", "c", "huge", "d"]) client.send(evidence(id));
  assert.ok(await client.flush());
  assert.deepEqual(taken, ["a", "b", "c", "d"]);
  assert.deepEqual(logs, ["dropped event huge: 413 too large"]);
});

test("a full queue drops the newest", async (t) => {
  const { client, logs } = await fake(t, accept, { queueBytes: 1000 });
  const ids = ["a", "b", "c"].map((id) => client.send(evidence(id, { text: "x".repeat(400) })));
  assert.deepEqual(ids, ["a", "b", undefined]);
  assert.deepEqual(logs, ["dropped event c: the queue is full"]);
  assert.ok(await client.flush());
  assert.equal(client.send(evidence("d", { text: "x".repeat(800) })), "d");
});

test("an event over 8 MiB is not sent", async (t) => {
  const { client, logs } = await fake(t);
  assert.equal(client.send(evidence("big", { uri: "x".repeat(8 * 1024 * 1024) })), undefined);
  assert.deepEqual(logs, ["dropped event big: it is over 8 MiB"]);
});

for (const status of [401, 307]) {
  test(`a ${status} is logged and not repeated`, async (t) => {
    const { client, received, logs } = await fake(t, () => [status, { detail: "no" }]);
    client.send(evidence("a"));
    assert.ok(await client.flush());
    assert.equal(received.length, 1);
    assert.deepEqual(logs, [`dropped event a: ${status} no`]);
  });
}
