/** Collects the parts of one outcome. */

import type { Log } from "./http.js";

const PARTS_MAX = { steps: 10_000, checks: 10_000, observations: 1000 };
type Part = keyof typeof PARTS_MAX;

export class Parts {
  readonly #parts: Partial<Record<Part, object[]>> = { steps: [] };
  #ended = false;
  complete = true;

  constructor(
    private readonly runId: string,
    private readonly log: Log,
  ) {}

  /** Gives the value's index, or nothing if it cannot be kept. */
  add(part: Part, value: object): number | undefined {
    const values = (this.#parts[part] ??= []);
    if (this.#ended) {
      this.log(`run ${this.runId} has ended: dropped one of its ${part}`);
    } else if (values.length < PARTS_MAX[part]) {
      return values.push(value) - 1;
    } else if (this.complete) {
      this.complete = false;
      this.log(`run ${this.runId} has over ${values.length} ${part}: dropping the rest`);
    }
    return undefined;
  }

  end(): object {
    this.#ended = true;
    return this.#parts;
  }
}
