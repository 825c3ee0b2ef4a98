// Gets the engine's notices into Pi's transcript exactly once, and holds a run open.
//
// A notice stays in the engine, where a tool call can still collect it, until Pi can take it.
// It never goes through Pi's own queues, which Escape empties.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { BoundaryResult, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Engine } from "./engine.ts";

export type Message = { customType: string; content: string; details: object; wakes: boolean };
/** What the engine last said of itself. `if_lost` is for the model, should it say nothing more. */
export type State = { pending: boolean; holding: boolean; next_id: number; if_lost: Message | null };

const ENGINE_PATIENCE_MS = 2000;
const CHECK_MS = 250;
const LONGEST_RETRY_MS = 30_000;
const INPUT_POLL_MS = 25;
const PROMPT_PATIENCE_MS = 5000;

export function deliver(pi: ExtensionAPI, engine: Engine, tools: string[]): void {
  let ctx: ExtensionContext | undefined;
  let state: State | undefined;
  let retryMs = CHECK_MS;
  let retry: NodeJS.Timeout | undefined;
  let holding: AbortController | undefined;
  /** Set while Pi takes in a prompt. It still counts as idle, and would refuse the prompt if we began a run. */
  let prompting: NodeJS.Timeout | undefined;
  /** While an aborted run winds down, results are stored and start no turn. */
  let escaped = false;
  /** Taken from the engine, and not yet given to Pi. */
  const queue: Message[] = [];
  /** Given to Pi, and not yet seen in its transcript. Pi reports no failure to an extension. */
  const unconfirmed = new Map<string, { message: Message; started: boolean }>();

  /**
   * Ask the engine for a message. One that comes too late for this caller is delivered later.
   * With a signal it waits until Escape; without, only briefly, so that a stuck engine cannot hang Pi.
   */
  async function collect(method: "take" | "remind", signal?: AbortSignal, into = queue): Promise<void> {
    if (!engine.running || !state || signal?.aborted) return;
    let late = false;
    const answer = engine.request<Message | null>(method).then(
      (message) => {
        if (message) (late ? queue : into).push(message);
        if (late) flush();
      },
      () => {},
    );
    await Promise.race([answer, once(signal ?? AbortSignal.timeout(ENGINE_PATIENCE_MS), "abort")]);
    late = true;
  }

  function send(message: Message, triggerTurn: boolean): boolean {
    const { customType, content } = message;
    const delivery = randomUUID();
    try {
      pi.sendMessage({ customType, content, display: true, details: { ...message.details, delivery } }, { triggerTurn });
    } catch (error) {
      failed(message, String(error));
      return false;
    }
    // Still idle after a trigger: Pi will start the run once its agent_settled handlers are done.
    unconfirmed.set(delivery, { message, started: !triggerTurn || !ctx?.isIdle() });
    if (unconfirmed.size === 1) setTimeout(confirm, CHECK_MS).unref();
    return true;
  }

  function confirm(): void {
    if (!ctx) return;
    for (const entry of ctx.sessionManager.getEntries()) {
      const details = entry.type === "custom_message" ? (entry.details as { delivery?: string }) : undefined;
      if (unconfirmed.delete(details?.delivery ?? "")) retryMs = CHECK_MS;
    }
    for (const [delivery, { message, started }] of unconfirmed) {
      if (started && ctx.isIdle() && unconfirmed.delete(delivery)) failed(message, "Pi dropped it");
    }
    if (unconfirmed.size) setTimeout(confirm, CHECK_MS).unref();
  }

  function failed(message: Message, why: string): void {
    queue.push(message);
    if (retryMs === CHECK_MS) ctx?.ui.notify(`A terminal's result is not delivered yet (${why}).`, "warning");
    clearTimeout(retry);
    retry = setTimeout(flush, retryMs).unref();
    retryMs = Math.min(retryMs * 2, LONGEST_RETRY_MS);
  }

  /** While Pi is idle. Only the last message starts the turn, so that the model gets them together. */
  function flush(): void {
    if (!ctx?.isIdle() || prompting) return;
    const messages = queue.splice(0);
    const wakes = !escaped && messages.some((message) => message.wakes);
    for (const message of messages) send(message, wakes && message === messages.at(-1));
  }

  async function wakeIfIdle(): Promise<void> {
    // Without a UI, an idle Pi is about to exit or to send its next prompt.
    if (!ctx?.hasUI || !ctx.isIdle() || prompting) return;
    if (state?.pending) await collect("take");
    flush();
  }

  /** While Pi is busy. It appends these as soon as the boundary's handlers are done. */
  async function atBoundary(outcome: string, { signal }: ExtensionContext): Promise<BoundaryResult | void> {
    // Escape during a tool call gives the outcome "completed".
    if (outcome !== "completed" || signal?.aborted) return;
    await collect("take", state?.pending ? signal : undefined);
    if (!ctx || signal?.aborted) return;
    const sent = queue.splice(0).filter((message) => send(message, false));
    if (sent.length) return { continue: true };
  }

  function promptIsIn(): void {
    clearTimeout(prompting);
    prompting = undefined;
    void wakeIfIdle();
  }

  function release(): void {
    if (engine.running) engine.request("release").catch(() => {});
  }

  engine.on<State>("state", (now) => {
    state = now;
    if (now.pending) void wakeIfIdle();
  });
  engine.on("exit", () => {
    if (state?.if_lost) queue.push(state.if_lost);
    state = undefined;
    void wakeIfIdle();
  });

  pi.on("session_start", (_event, c) => void (ctx = c));
  pi.on("session_shutdown", () => {
    ctx = undefined; // from now on it throws, which in a callback would crash Pi
    holding?.abort();
  });
  pi.on("input", (_event, c) => {
    // No event follows a prompt that Pi refuses, or that another extension handles.
    if (c.isIdle()) prompting ??= setTimeout(promptIsIn, PROMPT_PATIENCE_MS).unref();
  });
  pi.on("agent_start", () => {
    promptIsIn();
    for (const sent of unconfirmed.values()) sent.started = true;
  });
  pi.on("message_start", (event) => {
    if (event.message.role === "user") release();
  });

  pi.on("turn_end", async (event, c) => {
    // A model that is working through its terminals is about to collect their results itself.
    const attending = event.toolResults.some((result) => tools.includes(result.toolName));
    if (queue.length || (state?.pending && !attending)) return atBoundary(event.outcome, c);
  });
  pi.on("agent_before_settle", (event, c) => atBoundary(event.outcome, c));
  pi.on("agent_settled", async (event) => {
    escaped = event.aborted;
    if (escaped) release();
    if (escaped || state?.pending) await collect("take");
    flush();
    escaped = false;
  });

  // The hold is here because agent_before_settle has no abort signal.
  pi.on("agent_end", async (event, c) => {
    const { signal } = c;
    escaped = signal?.aborted ?? false;
    const last = event.messages.findLast((message) => message.role === "assistant");
    // After an error, Pi may be about to retry.
    if (!(state?.holding || state?.pending) || queue.length || !signal || last?.stopReason === "error") return;
    const stop = (holding = new AbortController());
    const poll = setInterval(() => ctx?.hasPendingMessages() && stop.abort(), INPUT_POLL_MS);
    const interrupted = AbortSignal.any([stop.signal, signal]);
    await engine.request("hold", {}, interrupted).catch(() => {});
    // The digests of large logs can take longer than a boundary with no signal may wait.
    if (state?.pending && !ctx?.hasPendingMessages()) await collect("take", interrupted);
    clearInterval(poll);
    escaped = signal.aborted;
  });

  // Pi is not yet idle inside these events.
  const wakeSoon = () => void setTimeout(wakeIfIdle, 0);
  pi.on("session_compact_failed", wakeSoon);
  pi.on("session_tree", wakeSoon);
  pi.on("session_compact", async (event, c) => {
    const reminders: Message[] = [];
    await collect("remind", undefined, reminders);
    // In mid-run, only steering reaches the very next request. Should Escape drop it, it is sent again.
    for (const reminder of ctx ? reminders : []) send(reminder, event.willRetry || c.signal !== undefined);
    wakeSoon();
  });
}
