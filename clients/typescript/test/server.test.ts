/** Agents that run real commands, against a real `thrice serve`. */

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { Thrice, type Agent, type Call, type Run } from "thrice-client";
import { FOLDER, only, PATIENT, review, type Json, type Sent } from "./support.js";

function connect(name: string) {
  const [scope, logs] = [`typescript-${name}`, [] as string[]];
  return { scope, logs, client: new Thrice({ scope, log: (message) => logs.push(message), ...PATIENT }) };
}

function shell(agent: Agent, command: string, cwd: string): Promise<Call> {
  return agent.call({ tool: "bash", command }, () => {
    const done = spawnSync(command, { shell: true, cwd, encoding: "utf8" });
    return { exit_code: done.status, output: done.stdout + done.stderr };
  });
}

/** An agent that runs whatever its brief puts in backticks, and then the tests. */
function attempt(client: Thrice): Promise<Run> {
  const folder = mkdtempSync("cart-");
  writeFileSync(`${folder}/package.json`, JSON.stringify({ scripts: { test: "node cart.js" } }));
  writeFileSync(`${folder}/cart.js`, 'require("assert").equal(require("./settings.json").tax, 20);');
  writeFileSync(`${folder}/configure`, `echo '{"tax": 20}' > settings.json`);
  return client.run({ task: "cart", plan: "Test the cart's settings" }, async (run) => {
    for (const command of run.brief.text.match(/(?<=Run `).+?(?=`)/g) ?? [])
      await shell(run, command, folder);
    const tests = await shell(run, "npm test", folder);
    run.status = tests.step.status === "ok" ? "succeeded" : "failed";
    return run;
  });
}

function node(scope: string, ...args: string[]): unknown[] {
  const env = { ...process.env, THRICE_SCOPE: scope };
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { env, encoding: "utf8" });
  return [status, stdout, stderr];
}

test("the whole loop", async () => {
  const { scope, logs, client } = connect("loop");
  for (const n of [1, 2, 3]) {
    const { status, brief } = await attempt(client);
    assert.deepEqual([status, brief.attempt], ["failed", n]);
  }
  const item = only((await review<{ items: { id: string }[] }>(scope, "/inbox")).items);
  await review(scope, `/inbox/${item.id}/decision`, {
    action: "approve",
    advice: "Run `sh configure` before the tests.",
  });
  const { status, brief } = await attempt(client);
  assert.deepEqual([status, brief.tier, brief.lessons.length], ["succeeded", "best", 1]);
  const { selected, avoided, recurred } = only((await review<{ items: Json[] }>(scope, "/lessons")).items);
  assert.deepEqual([selected, avoided, recurred], [1, 1, 0]);
  assert.deepEqual(logs, []);
});

test("parallel sub-agents stay within the episode's budget", async () => {
  const folder = mkdtempSync("parallel-");
  const calls = await connect("parallel").client.run({ guard: "enforce" }, (run) =>
    Promise.all(
      Array.from({ length: 10 }, (_, n) =>
        shell(run.subagent(`sub-${n}`), "echo >> ran; sh missing.sh", folder),
      ),
    ),
  );
  assert.equal(calls.filter((call) => !call.allowed).length, 4);
  assert.equal(readFileSync(`${folder}/ran`, "utf8"), "\n".repeat(6));
});

test("huge and ill-formed output is recorded", async () => {
  const { scope, logs, client } = connect("huge");
  await client.run({ id: "huge" }, async (run) => {
    const output = Buffer.from("\xff\n".repeat(5_000_000) + "error: no rule", "latin1");
    await run.step({ tool: "bash", command: "make \ud83d", exit_code: 2, output });
    for (let n = 0; n < 40; n++) {
      await run.step({ tool: "bash", command: "cat log", output: "a line of the log\n".repeat(14_000) });
    }
  });
  const { steps = [] } = (await review<{ event: Sent }>(scope, "/outcomes/huge")).event;
  assert.deepEqual([steps.length, steps[0]?.command, logs], [41, "make \ufffd", []]);
  assert.match(steps[0]?.output ?? "", /error: no rule$/);
});

test("a rejection is logged with its reason", async () => {
  const { logs, client } = connect("rejection");
  client.send({ type: "outcome", id: "odd", colour: "red" });
  assert.ok(await client.flush());
  assert.match(only(logs), /event odd was rejected as invalid: .*colour/);
});

test("what is queued is sent before the process ends", async () => {
  const code = `import { Thrice } from "thrice-client";
    new Thrice({ timeoutMs: 60000 }).send({ type: "outcome", id: "last" });`;
  assert.deepEqual(node("typescript-exit", "--input-type=module", "--eval", code), [0, "", ""]);
  assert.equal((await review<{ event: Sent }>("typescript-exit", "/outcomes/last")).event.id, "last");
});

test("the README's examples compile against the installed package and print what they say", async () => {
  const scope = "typescript-readme";
  const readme = readFileSync(`${FOLDER}/README.md`, "utf8");
  const examples = [...readme.matchAll(/```ts\n(.*?)```\n\n```text\n(.*?)```/gs)];
  assert.equal(examples.length, readme.match(/```ts\n/g)?.length);
  const files = examples.map(([, code = ""], n) => {
    // Only the limits differ, which a busy machine could otherwise miss.
    writeFileSync(`example-${n}.ts`, code.replace("new Thrice()", `new Thrice(${JSON.stringify(PATIENT)})`));
    return `example-${n}.ts`;
  });
  const tools = `${FOLDER}/node_modules`;
  const flags = [
    "--strict",
    "--module",
    "nodenext",
    "--lib",
    "es2022",
    "--types",
    "node",
    "--typeRoots",
    `${tools}/@types`,
  ];
  assert.deepEqual(node(scope, `${tools}/typescript/bin/tsc`, ...flags, ...files), [0, "", ""]);
  for (const [n, [, , printed]] of examples.entries()) {
    assert.deepEqual(node(scope, `example-${n}.js`), [0, printed, ""]);
  }
  assert.equal((await review(scope, "/stats")).outcomes, 2);
});
