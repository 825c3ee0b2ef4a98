// What the transcript says of the terminals from before a /reload, /resume, /fork or restart.

import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";

/** In the details of each answer and message. `ifLast` is for the model, should no other follow. */
type Trace = { lastTerminal: number; ifLast?: string };

function traces(entries: SessionEntry[]): Trace[] {
  return entries
    .map((entry) => ((entry.type === "message" ? entry.message : entry) as { details?: Trace }).details)
    .filter((details): details is Trace => Number.isInteger(details?.lastTerminal));
}

/** An id that the model remembers must not name another terminal. */
export function lastIdIn(ctx: ExtensionContext): number {
  return traces(ctx.sessionManager.getEntries()).reduce((last, trace) => Math.max(last, trace.lastTerminal), 0);
}

/** With the first prompt, say which terminals are gone that the model takes to be running. */
export function reportEarlierTerminals(pi: ExtensionAPI, customType: string): void {
  let first = true;
  pi.on("before_agent_start", (_event, ctx) => {
    const last = first ? traces(ctx.sessionManager.getBranch()).at(-1) : undefined;
    first = false;
    if (!last?.ifLast) return;
    return { message: { customType, content: last.ifLast, display: true, details: { lastTerminal: last.lastTerminal } } };
  });
}
