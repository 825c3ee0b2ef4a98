// The engine as a child process: started on first use, and spoken to in JSON lines (hosts/wire.py).

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const PYTHONS = ["python3", "python", "py", "python3.14", "python3.13", "python3.12", "python3.11"];
const NO_PYTHON =
  "bgterm needs Python 3.11 or newer, and none is on PATH. " +
  "Install it from your package manager or python.org, and try again.";
const EXIT_PATIENCE_MS = 8000;

type Reply = { id?: number; result?: unknown; error?: string; event?: string; data?: unknown };
type Waiter = { resolve(result: any): void; reject(error: Error): void };

export class Engine {
  closed = false;
  /** The engine got past its set-up. */
  spoke = false;
  private child?: ChildProcessWithoutNullStreams;
  private lastId = 0;
  private readonly waiters = new Map<number, Waiter>();
  private readonly listeners = new Map<string, Set<(data: any) => void>>();
  private readonly startArguments: () => string[];

  constructor(startArguments: () => string[]) {
    this.startArguments = startArguments;
  }

  get running(): boolean {
    return this.child !== undefined;
  }

  /**
   * Hear an event from the bridge, until the returned function is called. Two come from here:
   * "setup" (a line of the launcher's progress, or undefined at its end) and "exit" (the engine died).
   */
  on<T>(event: string, listener: (data: T) => void): () => void {
    const listeners = this.listeners.get(event) ?? new Set();
    this.listeners.set(event, listeners.add(listener));
    return () => void listeners.delete(listener);
  }

  /** Call a handler of the bridge. An abort rejects at once, and the engine takes back any answer. */
  async request<T>(op: string, body: object = {}, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    if (this.closed) throw new Error("The session has ended.");
    const { stdin } = (this.child ??= this.start());
    const id = ++this.lastId;
    const send = (message: object) => stdin.write(`${JSON.stringify(message, wellFormed)}\n`);
    const cancel = () => {
      const waiter = this.take(id);
      if (waiter) send({ id, op: "cancel" });
      waiter?.reject(signal?.reason);
    };
    signal?.addEventListener("abort", cancel);
    try {
      return await new Promise<T>((resolve, reject) => {
        this.waiters.set(id, { resolve, reject });
        send({ id, op, body });
      });
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }

  /** End the engine, which first stops its terminals. No listener hears anything more. */
  async close(): Promise<void> {
    this.closed = true;
    this.listeners.clear();
    const child = this.child;
    if (!child) return;
    child.stdin.end();
    // The keepers clean up after a killed engine too, and one that is still being set up has no terminals.
    const timer = setTimeout(() => child.kill("SIGKILL"), this.spoke ? EXIT_PATIENCE_MS : 0);
    await new Promise((resolve) => this.on("exit", resolve));
    clearTimeout(timer);
  }

  private start(): ChildProcessWithoutNullStreams {
    const [program, ...rest] = [...engineCommand(), ...this.startArguments()];
    // Detached, so that a signal meant for Pi's terminal does not reach it. It ends with its stdin.
    const child = spawn(program, rest, { detached: true, windowsHide: true });
    let complaints: string[] = [];
    this.spoke = false;
    const ended = (how: string) => {
      if (this.child !== child) return;
      this.child = undefined;
      for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
      const why = complaints.join("\n");
      const error = new Error(!this.spoke && why ? why : `The bgterm engine ended (${how}). ${why}`.trim());
      this.emit("setup", undefined);
      this.emit("exit", error);
      for (const id of [...this.waiters.keys()]) this.take(id)?.reject(error);
    };
    child.stdin.on("error", () => {}); // the exit says why
    child.on("error", (error) => ended(error.message));
    child.on("close", (code, signal) => ended(signal ?? `exit ${code}`));
    // A process that inherited the engine's stderr can put off "close".
    child.on("exit", (code, signal) => setTimeout(ended, 100, signal ?? `exit ${code}`).unref());
    createInterface({ input: child.stderr }).on("line", (line) => {
      complaints = [...complaints.slice(-11), line];
      if (!this.spoke) this.emit("setup", line);
    });
    // Not readline, which also ends a line at U+2028.
    let unfinished = "";
    child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
      if (!this.spoke) {
        [this.spoke, complaints] = [true, []];
        this.emit("setup", undefined);
      }
      const lines = chunk.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const line of lines) this.receive(line);
    });
    return child;
  }

  private receive(line: string): void {
    let reply: Reply;
    try {
      reply = JSON.parse(line);
    } catch {
      return; // a Python wrapper's greeting must not crash Pi
    }
    if (reply?.event) return this.emit(reply.event, reply.data);
    const waiter = this.take(reply?.id ?? 0);
    if (reply?.error) waiter?.reject(new Error(reply.error));
    else waiter?.resolve(reply.result);
  }

  private take(id: number): Waiter | undefined {
    const waiter = this.waiters.get(id);
    this.waiters.delete(id);
    return waiter;
  }

  private emit(event: string, data: unknown): void {
    for (const listener of [...(this.listeners.get(event) ?? [])]) listener(data);
  }
}

/** Half a surrogate pair is no JSON to the engine. */
function wellFormed(_key: string, value: unknown): unknown {
  return typeof value === "string" ? value.toWellFormed() : value;
}

/** An installed copy names its Python in engine.json. A checkout has the launcher. */
function engineCommand(): string[] {
  const installed = new URL("engine.json", import.meta.url);
  if (existsSync(installed)) return JSON.parse(readFileSync(installed, "utf8"));
  const folders = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  const python = PYTHONS.flatMap((name) => [name, `${name}.exe`])
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find(existsSync);
  if (!python) throw new Error(NO_PYTHON);
  return [python, "-I", "-S", fileURLToPath(new URL("../../../../../bin/bgterm", import.meta.url)), "pi-bridge"];
}
