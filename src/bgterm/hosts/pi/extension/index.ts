// bgterm in Pi. This forwards calls, events and keys to the Python engine (../handlers.py).

import { readFileSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { deliver, type State } from "./delivery.ts";
import { lastIdIn, reportEarlierTerminals } from "./earlier.ts";
import { Engine } from "./engine.ts";
import { openControlCenter } from "./overlay.ts";
import { type Card, type Dock, dockPainter, paintCall, paintCard, plain, textCard } from "./paint.ts";
import { bashSettings, toolSet } from "./settings.ts";

/** One tool set of tools.json, which ../package.py writes. */
type Definitions = {
  messageType: string;
  tools: { definition: Omit<ToolDefinition, "execute">; needsBash: boolean; aborted: string }[];
  subcommands: { value: string; label: string; description: string }[];
};
type Answer = { text: string; details: object; structured?: any };

export default function (pi: ExtensionAPI): void {
  const set = toolSet();
  const definitions: Definitions = JSON.parse(readFileSync(new URL("tools.json", import.meta.url), "utf8"))[set];
  let ctx: ExtensionContext | undefined;
  let nextId = 1;
  const engine = new Engine(() => [set, String(Math.max(nextId, ctx ? lastIdIn(ctx) + 1 : 1))]);
  engine.on<State>("state", (state) => void (nextId = state.next_id));

  const showDock = dockPainter();
  engine.on<Dock>("dock", (dock) => ctx && showDock(ctx, dock));
  engine.on<Error>("exit", (error) => {
    if (!ctx || !engine.spoke) return;
    showDock(ctx);
    ctx.ui.notify(`${plain(error.message)} Any terminals were stopped.`, "warning");
  });
  engine.on<string>("password", (text) => {
    ctx?.ui.notify(`${text} Type it in ${ctx.mode === "tui" ? "/ps" : "bgterm ps"}, unseen by the model.`, "warning");
  });
  engine.on<string | undefined>("setup", (line) => {
    if (ctx?.hasUI) ctx.ui.setStatus("bgterm", line && plain(line));
    else if (ctx && line) console.error(plain(line));
  });

  registerTools(pi, engine, definitions);
  registerCommands(pi, engine, definitions);
  deliver(
    pi,
    engine,
    definitions.tools.map((tool) => tool.definition.name),
  );
  reportEarlierTerminals(pi, definitions.messageType);
  pi.registerMessageRenderer<{ cards?: Card[] }>(definitions.messageType, (message, options, theme) => {
    const cards = message.details?.cards ?? [textCard(message.content)];
    return paintCard(cards, options.expanded, options, theme, options.outputPad);
  });

  pi.on("session_start", (_event, c) => void (ctx = c));
  pi.on("session_shutdown", async (_event, c) => {
    ctx = undefined; // from now on it throws, which in a callback would crash Pi
    showDock(c);
    await engine.close();
  });
}

function registerTools(pi: ExtensionAPI, engine: Engine, { tools }: Definitions): void {
  // What a codemode script is told may never reach the model.
  const scripted = new Set<string>();
  pi.on("tool_execution_start", (event) => void (event.parentToolCallId && scripted.add(event.toolCallId)));
  pi.on("tool_execution_end", (event) => void scripted.delete(event.toolCallId));

  for (const { definition, needsBash, aborted } of tools) {
    pi.registerTool<any, { card?: Card }>({
      ...(definition as ToolDefinition<any, any>),
      async execute(id, args, signal, _onUpdate, ctx) {
        const bash = needsBash ? bashSettings(pi, ctx) : undefined;
        const call = { name: definition.name, arguments: args, script: scripted.has(id), bash };
        const answer = await engine.request<Answer>("call", call, signal).catch((error) => {
          throw signal?.aborted ? new Error(aborted) : error;
        });
        const content = [{ type: "text" as const, text: answer.text }];
        return { content, details: answer.details, structuredContent: answer.structured ?? undefined };
      },
      renderCall(args, theme, { expanded }) {
        const { command, id, ids, input, keys, grep } = (args ?? {}) as Record<string, unknown>;
        return paintCall(definition.name, [command, id, ids, input, keys, grep].flat(), expanded, theme);
      },
      renderResult: (result, { expanded }, theme, hints) =>
        paintCard([result.details?.card ?? textCard(result.content)], expanded, hints, theme),
    });
  }

  // Whoever switches bash off, at the start or later, does not want commands run another way.
  const runners = tools.filter((tool) => tool.needsBash).map((tool) => tool.definition.name);
  let withdrawn: string[] = [];
  const followBash = () => {
    const active = pi.getActiveTools();
    const on = active.filter((name) => runners.includes(name));
    if (active.includes("bash")) {
      if (withdrawn.length) pi.setActiveTools([...new Set([...active, ...withdrawn.splice(0)])]);
    } else if (on.length) {
      withdrawn = on;
      pi.setActiveTools(active.filter((name) => !on.includes(name)));
    }
  };
  pi.on("session_start", followBash);
  pi.on("before_agent_start", followBash);
  pi.on("turn_end", followBash);
}

function registerCommands(pi: ExtensionAPI, engine: Engine, { subcommands }: Definitions): void {
  async function run(line: string, ctx: ExtensionContext): Promise<void> {
    const { ui } = ctx;
    try {
      if (ctx.mode === "tui" && /^(list)?$/i.test(line.trim())) return await openControlCenter(engine, ctx);
      ui.notify(await engine.request<string>("command", { line, bash: bashSettings(pi, ctx) }), "info");
    } catch (error) {
      if (!engine.closed) ui.notify((error as Error).message, "error");
    }
  }

  pi.registerCommand("ps", {
    description: "List and inspect background terminals",
    handler: (_line, ctx) => run("list", ctx),
  });
  pi.registerCommand("term", {
    description: "Background terminals: list, start <command>, stop <id>...",
    handler: run,
    getArgumentCompletions: async (line) => {
      if (!line.includes(" ")) return subcommands.filter((item) => item.value.startsWith(line));
      return engine.running ? engine.request<any>("complete", { line }).catch(() => null) : null;
    },
  });
}
