/** Delivers events in order and in batches, from a bounded queue. */

import { setTimeout as sleep } from "node:timers/promises";
import { away, isObject, segment, type Log, type Reply, type Server } from "./http.js";

const REQUEST_BYTES_MAX = 8 * 1024 * 1024;
const BATCH_EVENTS_MAX = 500;
const BATCH_BYTES_MAX = 4 * 1024 * 1024;
const UPLOAD_BYTES_PER_MS_MIN = 100;
const BACKOFF_MS_MIN = 100;
// Below the default timeout, so that closing sees one more try.
const BACKOFF_MS_MAX = 4000;
const RETRY_AFTER_MS_MAX = 60_000;

/** An event's text is fixed here, which makes every retry a duplicate. */
interface Queued {
  id: string;
  json: string;
  bytes: number;
}

export class Outbox {
  static readonly #busy = new Set<Outbox>();
  static {
    process.on("beforeExit", () => {
      for (const outbox of Outbox.#busy) void outbox.close();
    });
    process.on("exit", () => {
      for (const outbox of Outbox.#busy) outbox.#drop("not confirmed before the process ended");
    });
  }

  readonly #path: string;
  readonly #queue: Queued[] = [];
  readonly #waiters = new Set<() => void>();
  #bytes = 0;
  #sending = false;
  #troubled = false;
  #abort = new AbortController();

  constructor(
    private readonly server: Server,
    scope: string,
    private readonly timeoutMs: number,
    private readonly bytesMax: number,
    private readonly log: Log,
  ) {
    // Projected, so that the next attempt's brief knows of this one.
    this.#path = `/v1/events?scope=${segment(scope)}&projected=true`;
  }

  /** A full queue drops the newcomer: dropping the oldest could orphan an outcome of its handoff. */
  put(id: string, json: string): boolean {
    const bytes = Buffer.byteLength(json);
    if (bytes > REQUEST_BYTES_MAX || this.#bytes + bytes > this.bytesMax) {
      this.log(
        `dropped event ${id}: ${bytes > REQUEST_BYTES_MAX ? "it is over 8 MiB" : "the queue is full"}`,
      );
      return false;
    }
    this.#queue.push({ id, json, bytes });
    this.#bytes += bytes;
    Outbox.#busy.add(this);
    if (!this.#sending) {
      this.#sending = true;
      // Deferred, so that events queued together go together.
      setImmediate(() => void this.#drain());
    }
    return true;
  }

  flush(timeoutMs = this.timeoutMs): Promise<boolean> {
    return this.#until(() => this.#queue.length === 0, timeoutMs);
  }

  /** Waits for delivery, but not on a server that is known to be in trouble. */
  async settle(): Promise<void> {
    if (!(await this.#until(() => this.#queue.length === 0 || this.#troubled, this.timeoutMs))) {
      this.#troubled = true;
    }
  }

  async close(timeoutMs?: number): Promise<void> {
    if (!(await this.flush(timeoutMs))) this.#drop("not confirmed before closing");
  }

  async #drain(): Promise<void> {
    let [countMax, backoffMs] = [BATCH_EVENTS_MAX, BACKOFF_MS_MIN];
    while (this.#queue.length > 0) {
      let bytes = 0;
      const batch = this.#queue
        .slice(0, countMax)
        .filter((event, index) => (bytes += event.bytes) <= BATCH_BYTES_MAX || index === 0);
      const data = batch.map((event) => event.json).join("\n");
      const timeoutMs = this.timeoutMs + Buffer.byteLength(data) / UPLOAD_BYTES_PER_MS_MIN;
      this.#abort = new AbortController();
      const reply = await this.server.post(this.#path, data, timeoutMs, "application/x-ndjson", this.#abort);
      // Closing may have emptied the queue while the batch was on its way.
      if (this.#queue[0] !== batch[0]) continue;
      this.#troubled = away(reply);
      if (this.#troubled) {
        const jittered = backoffMs * (0.5 + Math.random() / 2);
        const pauseMs = Math.max(Math.min(reply.retryAfterMs, RETRY_AFTER_MS_MAX), jittered);
        this.log(`sending again in ${(pauseMs / 1000).toFixed(1)} s: ${reply.problem}`);
        this.#notify();
        // Retrying must not keep alive a process that has finished.
        await sleep(pauseMs, undefined, { ref: false });
        backoffMs = Math.min(2 * backoffMs, BACKOFF_MS_MAX);
      } else if (reply.status === 413 && batch.length > 1) {
        countMax = Math.floor(batch.length / 2);
      } else {
        this.#logLosses(batch, reply);
        this.#remove(batch.length);
        backoffMs = BACKOFF_MS_MIN;
      }
    }
    this.#sending = false;
  }

  #logLosses(batch: Queued[], { body: { results }, problem }: Reply): void {
    for (const [index, { id }] of batch.entries()) {
      const result: unknown = Array.isArray(results) ? results[index] : undefined;
      if (!isObject(result)) {
        this.log(`dropped event ${id}: ${problem}`);
      } else if (result.result === "rejected") {
        this.log(`event ${id} was rejected as ${String(result.reason)}: ${String(result.message)}`);
      }
    }
  }

  #drop(why: string): void {
    for (const { id } of this.#queue) this.log(`dropped event ${id}: ${why}`);
    this.#remove(this.#queue.length);
    this.#abort.abort();
  }

  #remove(count: number): void {
    for (const event of this.#queue.splice(0, count)) this.#bytes -= event.bytes;
    if (this.#queue.length === 0) Outbox.#busy.delete(this);
    this.#notify();
  }

  #notify(): void {
    for (const waiter of this.#waiters) waiter();
  }

  #until(done: () => boolean, timeoutMs: number): Promise<boolean> {
    return new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        this.#waiters.delete(waiter);
        resolve(done());
      };
      const waiter = (): void => {
        if (done()) end();
      };
      const timer = setTimeout(end, timeoutMs);
      this.#waiters.add(waiter);
      waiter();
    });
  }
}
