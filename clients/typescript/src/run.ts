/** One run: its brief, its root agent and how it ended. */

import { Agent, describeError, resultOf } from "./agent.js";
import { clip } from "./encode.js";
import { post, type Guard } from "./guard.js";
import type { Log } from "./http.js";
import { Parts } from "./parts.js";
import type { Brief, Event, GuardAnswer, OutcomeStatus } from "./wire.js";

/** Made by `Thrice.run`. Set the fields after `id` and `brief` to have them in the outcome. */
export class Run extends Agent {
  readonly id: string;
  readonly brief: Brief;
  status: OutcomeStatus = "unknown";
  summary: string | undefined;
  stop_reason: string | undefined;
  model: string | undefined;
  approach: string | undefined;
  tier: string | undefined;

  /** @internal */
  constructor(id: string, brief: Brief, guard: Guard, log: Log) {
    super(new Parts(id, log), guard);
    this.id = id;
    this.brief = brief;
  }

  /** Begins a new turn of the user's, and with it a new episode. */
  open(turn: string): Promise<GuardAnswer> {
    this.guard = { ...this.guard, turn };
    return post(this.guard, "open", { turn });
  }

  /** Tells the guard that the host restarted. */
  restart(): Promise<GuardAnswer> {
    return post(this.guard, "restart");
  }

  /** @internal */
  interrupt(error: unknown): void {
    this.status = resultOf(error).status === "cancelled" ? "cancelled" : "failed";
    this.stop_reason = clip(describeError(error));
  }

  /** @internal */
  outcome(handoff: string | undefined): Event {
    const { id, status, summary, stop_reason, model, approach, tier } = this;
    return {
      type: "outcome",
      id,
      at: new Date().toISOString(),
      status,
      summary,
      stop_reason,
      model,
      attempt: approach || tier ? { approach, tier } : undefined,
      // The failure may be in what was dropped, so such a run must not prove a lesson.
      handoff: this.parts.complete ? handoff : undefined,
      ...this.parts.end(),
    };
  }
}
