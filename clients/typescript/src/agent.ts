/** What an agent does during a run: calls, checks and words with the guard. */

import { randomUUID } from "node:crypto";
import { inspect } from "node:util";
import { clip } from "./encode.js";
import { allow, ask, post, tell, type Guard } from "./guard.js";
import { isObject } from "./http.js";
import type { Parts } from "./parts.js";
import type { CheckStatus, GuardAnswer, Step, StepStatus } from "./wire.js";

export interface CallRequest extends Pick<Step, "tool" | "command" | "target" | "input"> {
  /** The host's own id for the call. */
  id?: string | undefined;
}

/** How a call ended. Without a status, an exit code other than 0 makes it an error. */
export interface CallResult {
  status?: StepStatus | undefined;
  /** `null`, which Node gives for a process ended by a signal, is an error too. */
  exit_code?: number | null | undefined;
  output?: string | Uint8Array | undefined;
}

/** A tool call: its step, the reference that cites it, and what the guard said before and after. */
export interface Call {
  step: Step;
  ref: string | undefined;
  /** False if the guard denied the call, which was then not made. */
  allowed: boolean;
  /** What to tell the model along with the call's result, or nothing. */
  text: string;
  before: GuardAnswer;
  after: GuardAnswer;
}

/** Calls, or references such as `event:ID`. */
export type Evidence = readonly (Call | string)[];

/** A run's root agent or one of its sub-agents. All share one outcome and one episode. */
export class Agent {
  /** @internal */
  protected readonly parts: Parts;
  /** @internal */
  protected guard: Guard;

  /** @internal */
  constructor(parts: Parts, guard: Guard) {
    this.parts = parts;
    this.guard = guard;
  }

  /** Asks the guard and, unless it denies the call, runs, times and reports `action`. */
  async call(
    request: CallRequest,
    action: (before: GuardAnswer) => CallResult | Promise<CallResult>,
  ): Promise<Call> {
    const { guard } = this;
    const { tool, command, target, input, id = randomUUID() } = request;
    const before = await ask(guard, { call: id, tool, command, target, input });
    const step: Step = { tool, status: "unknown", command, target, input, at: new Date().toISOString() };
    const index = this.parts.add("steps", step);
    if (before.decision === "deny") {
      finish(step, { status: "denied", output: before.text });
      return describeCall(step, index, before, allow());
    }
    const started = performance.now();
    let after;
    try {
      finish(step, await action(before));
    } catch (error) {
      finish(step, resultOf(error));
      throw error;
    } finally {
      step.duration_ms = Math.round(performance.now() - started);
      after = await tell(guard, "report", { call: id, step });
    }
    return describeCall(step, index, before, after);
  }

  /** Records and reports a call that has been made without asking. */
  async step(made: CallRequest & CallResult & Pick<Step, "duration_ms">): Promise<Call> {
    const { tool, command, target, input, duration_ms, id = randomUUID() } = made;
    const step: Step = { tool, status: "unknown", command, target, input };
    finish(step, made);
    step.duration_ms = duration_ms && Math.round(duration_ms);
    const index = this.parts.add("steps", step);
    return describeCall(step, index, allow(), await tell(this.guard, "report", { call: id, step }));
  }

  /** Records a check. It counts only with evidence. */
  check(name: string, status: CheckStatus, more: { evidence?: Evidence; details?: string } = {}): void {
    this.parts.add("checks", { name, status, details: more.details, evidence: refs(more.evidence) });
  }

  /** Records an observation. It counts only with evidence. */
  observe(text: string, more: { evidence?: Evidence } = {}): void {
    this.parts.add("observations", { text, evidence: refs(more.evidence) });
  }

  /** Gives the guard a diagnosis of the last failure. */
  note(text: string): Promise<GuardAnswer> {
    return tell(this.guard, "note", { text });
  }

  /** Tells the guard that the host's own reviewer rejected a proposed action. */
  rejection(): Promise<GuardAnswer> {
    return tell(this.guard, "rejection");
  }

  /** Tells the guard that this agent's scope of work changed, which ends its grants. */
  rescope(): Promise<GuardAnswer> {
    return post(this.guard, "rescope", { task: this.guard.task });
  }

  /** An agent that the guard knows as the task `name`. */
  subagent(name: string): Agent {
    return new Agent(this.parts, { ...this.guard, task: name });
  }
}

/** An action that gives no result has shown no success. */
function finish(step: Step, { status, exit_code, output }: CallResult = { status: "unknown" }): void {
  step.status = status ?? (exit_code === undefined || exit_code === 0 ? "ok" : "error");
  step.exit_code = exit_code ?? undefined;
  step.output = isText(output) ? clip(output) : undefined;
}

function describeCall(step: Step, index: number | undefined, before: GuardAnswer, after: GuardAnswer): Call {
  const ref = index === undefined ? undefined : `step:${index}`;
  const text = [...new Set([before.text, after.text])].filter(Boolean).join("\n\n");
  return { step, ref, allowed: before.decision !== "deny", text, before, after };
}

function refs(evidence: Evidence = []): string[] | undefined {
  const found = evidence.flatMap((item) => (typeof item === "string" ? item : (item.ref ?? [])));
  return found.length > 0 ? found : undefined;
}

function isText(value: unknown): value is string | Uint8Array {
  return typeof value === "string" || value instanceof Uint8Array;
}

/** @internal */
export function describeError(error: unknown): string {
  return error instanceof Error || typeof error === "string" ? String(error) : inspect(error);
}

/** @internal */
export function resultOf(error: unknown): CallResult {
  // These are the fields of node:child_process's errors, whose cause is in what the process printed.
  const { name, code, status, stdout, stderr } = isObject(error) ? error : {};
  const streams = [stdout, stderr].filter(isText);
  const printed = streams.filter((stream) => stream.length > 0).map((stream) => clip(stream));
  const timedOut = name === "TimeoutError" || code === "ETIMEDOUT";
  return {
    status: timedOut ? "timeout" : name === "AbortError" ? "cancelled" : "error",
    exit_code: streams.length > 0 ? [code, status].find((value) => typeof value === "number") : undefined,
    output: printed.join("\n") || describeError(error),
  };
}
