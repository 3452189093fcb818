/** Brief an agent, guard its calls and report its runs to Thrice. */

export type { Agent, Call, CallRequest, CallResult, Evidence } from "./agent.js";
export { Thrice, type RunOptions, type Settings } from "./client.js";
export type { GuardMode } from "./guard.js";
export type { Run } from "./run.js";
export type * from "./wire.js";
