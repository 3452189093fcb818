/** Whatever the server does, the agent goes on. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { Thrice } from "thrice-client";
import { accept, ALLOW, fake, only, type Reply } from "./support.js";

const TROUBLES: Reply[] = [
  "hang up",
  [503, {}],
  [401, {}],
  [200, "<html>"],
  [200, {}],
  [200, { ...ALLOW, lessons: 7 }],
];

function work(client: Thrice): Promise<void> {
  return client.run({ id: "run", plan: "Test the cart", guard: "enforce" }, async (run) => {
    assert.deepEqual([run.brief.text, run.brief.lessons, run.brief.attempt], ["", [], 1]);
    for (let n = 0; n < 3; n++) {
      const call = await run.call({ tool: "bash", command: "make" }, () => ({ exit_code: 2 }));
      assert.deepEqual([call.step.status, call.text], ["error", ""]);
    }
  });
}

for (const trouble of TROUBLES) {
  test(`after ${JSON.stringify(trouble).slice(0, 20)} nothing is asked and no handoff is named`, async (t) => {
    const server = await fake(t, (got) => (got.isEvents ? accept(got) : trouble), { coolOffMs: 600_000 });
    await work(server.client);
    assert.deepEqual(server.actions(), ["brief", "ask"]);
    const { steps, handoff } = only(server.events());
    assert.deepEqual([steps?.length, handoff], [3, undefined]);
  });
}

for (const state of ["is down", "never answers"]) {
  test(`a server that ${state}`, async (t) => {
    const settings = { timeoutMs: 50, guardTimeoutMs: 50, coolOffMs: 600_000 };
    const { server, client, logs } = await fake(t, () => "never", settings);
    if (state === "is down") server.close();
    await work(client);
    assert.equal(await client.flush(), false);
    await client.close();
    assert.equal(logs.filter((line) => line.startsWith("going on without")).length, 2);
    assert.ok(logs.includes("dropped event run: not confirmed before closing"));
  });
}

test("the guard is asked again after the cool-off", async (t) => {
  const replies: Reply[] = ["hang up", [200, { ...ALLOW, text: "back" }]];
  const { client } = await fake(t, (got) => replies.shift() ?? accept(got), { coolOffMs: 0 });
  const texts = await client.run({}, async (run) => [(await run.note("a")).text, (await run.note("b")).text]);
  assert.deepEqual(texts, ["", "back"]);
});

test("a call polls while it is told to wait", async (t) => {
  const replies = ["wait", "wait", "deny"].map((decision): Reply => [200, { ...ALLOW, decision }]);
  const { client, actions, asked } = await fake(t, (got) => replies.shift() ?? accept(got));
  const call = await client.run({ guard: "enforce" }, (run) => run.call({ tool: "bash" }, () => ({})));
  assert.equal(call.step.status, "denied");
  assert.deepEqual(actions(), ["ask", "ask", "ask"]);
  assert.equal(new Set(asked().map((got) => got.data)).size, 1);
});

test("a call that has waited too long goes ahead", async (t) => {
  const { client, logs } = await fake(t, () => [200, { ...ALLOW, decision: "wait" }], { guardWaitMs: 0 });
  const call = await client.run({ guard: "enforce" }, (run) => run.call({ tool: "bash" }, () => ({})));
  assert.deepEqual([call.before.decision, call.step.status], ["allow", "ok"]);
  assert.match(logs.join(), /kept waiting/);
});

test("settings that could never work are refused at once", () => {
  assert.throws(() => new Thrice({ server: "127.0.0.1:7333" }), /URL/);
  assert.throws(() => new Thrice({ token: "two\nlines" }), /token/);
});
