/** The entry point: settings, briefs and the callback that makes a run. */

import { randomUUID } from "node:crypto";
import { clip, encode } from "./encode.js";
import type { GuardMode } from "./guard.js";
import { Line, segment, Server, type Log } from "./http.js";
import { Outbox } from "./outbox.js";
import { Run } from "./run.js";
import type { Brief, Event, Tier } from "./wire.js";

type Optional<Fields> = { [Name in keyof Fields]?: Fields[Name] | undefined };

export type Settings = Optional<{
  server: string;
  token: string;
  scope: string;
  timeoutMs: number;
  guardTimeoutMs: number;
  guardWaitMs: number;
  coolOffMs: number;
  queueBytes: number;
  /** Told of every retry, rejection and loss. By default it writes to standard error. */
  log: (message: string) => void;
}>;

export type RunOptions = Optional<{
  task: string;
  plan: string;
  id: string;
  agent: string;
  model: string;
  objective: string;
  labels: Record<string, string>;
  guard: GuardMode;
  conversation: string;
  turn: string;
  subagent: string;
  holdout: number;
  max_bytes: number;
  base_tier: Tier;
  attempt_budget: number;
}>;

/** A client for one scope. An ill-formed server or token throws here; later trouble is only logged. */
export class Thrice {
  readonly #path: string;
  readonly #log: Log;
  readonly #briefs: Line;
  readonly #guard: Line;
  readonly #guardWaitMs: number;
  readonly #outbox: Outbox;

  constructor(settings: Settings = {}) {
    const { timeoutMs = 5000, guardTimeoutMs = 1000, coolOffMs = 30_000, log = warn } = settings;
    const server = new Server(
      settings.server || process.env.THRICE_SERVER || "http://127.0.0.1:7333",
      (settings.token || process.env.THRICE_TOKEN || "").trim(),
    );
    const scope = settings.scope || process.env.THRICE_SCOPE || "default";
    this.#path = `/v1/scopes/${segment(scope)}`;
    this.#log = log;
    this.#briefs = new Line(server, "brief", timeoutMs, coolOffMs, log);
    this.#guard = new Line(server, "guard", guardTimeoutMs, coolOffMs, log);
    this.#guardWaitMs = settings.guardWaitMs ?? 150_000;
    this.#outbox = new Outbox(server, scope, timeoutMs, settings.queueBytes ?? 64 * 1024 * 1024, log);
  }

  /** Gets a brief if there is a task or a plan, and sends the outcome however `body` ends. */
  async run<Value>(options: RunOptions, body: (run: Run) => Value | Promise<Value>): Promise<Value> {
    const { task, plan, holdout, max_bytes, base_tier, attempt_budget } = options;
    const { conversation, agent, objective, labels } = options;
    const id = options.id || randomUUID();
    const request = { task, plan, holdout, max_bytes, base_tier, attempt_budget };
    let brief = emptyBrief(base_tier);
    if (task || plan) brief = await this.#briefs.ask(`${this.#path}/brief`, request, brief);
    const handoff = brief.handoff && this.send(brief.handoff);
    const episode = conversation || id;
    const guard = {
      line: this.#guard,
      // Proxies and URL parsers take these two for steps in the path, however they are quoted.
      path: `${this.#path}/episodes/${segment([".", ".."].includes(episode) ? `_${episode}` : episode)}`,
      mode: options.guard ?? "advise",
      log: this.#log,
      waitMs: this.#guardWaitMs,
      // Otherwise one stopped episode would hold up the rest of the conversation.
      turn: options.turn ?? (conversation && !options.subagent ? id : undefined),
      task: options.subagent,
    };
    const run = new Run(id, brief, guard, this.#log);
    run.model = options.model;
    try {
      return await body(run);
    } catch (error) {
      run.interrupt(error);
      throw error;
    } finally {
      this.send({ ...run.outcome(handoff), task, conversation, agent, objective, labels });
      // An error that nobody catches ends the process with no chance to flush.
      await this.#outbox.settle();
    }
  }

  /** Gets the lessons that fit an error. Nothing is recorded. */
  explain(
    error: string | Uint8Array,
    { command, tool, max_bytes }: Optional<{ command: string; tool: string; max_bytes: number }> = {},
  ): Promise<Brief> {
    return this.#briefs.ask(
      `${this.#path}/brief`,
      { error: clip(error), command, tool, max_bytes },
      emptyBrief(),
    );
  }

  /** Queues any event. Gives its id, or nothing if it was dropped. */
  send(event: Event): string | undefined {
    const id = event.id || randomUUID();
    return this.#outbox.put(id, encode({ ...event, id })) ? id : undefined;
  }

  /** Waits until the server has answered for every queued event, and says whether it has. */
  flush(timeoutMs?: number): Promise<boolean> {
    return this.#outbox.flush(timeoutMs);
  }

  /** Flushes, then drops and logs what is left. This also happens when the process runs out of work. */
  close(timeoutMs?: number): Promise<void> {
    return this.#outbox.close(timeoutMs);
  }
}

function emptyBrief(tier: Tier = "best-value"): Brief {
  return { text: "", lessons: [], left_out: 0, previous_attempts: [], attempt: 1, tier, hand_over: false };
}

function warn(message: string): void {
  console.warn(`thrice: ${message}`);
}
