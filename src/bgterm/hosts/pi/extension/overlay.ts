// The control center as a fullscreen overlay. The engine draws it (hosts/viewer.py); this forwards keys and rows.

import type { ExtensionContext, KeybindingsManager, Theme } from "@earendil-works/pi-coding-agent";
import { decodePrintableKey, parseKey, truncateToWidth, visibleWidth } from "@earendil-works/pi-tui";
import type { Engine } from "./engine.ts";

const TONES = ["text", "accent", "muted", "dim", "success", "warning", "error"] as const;
const BINDINGS = {
  up: "tui.select.up",
  down: "tui.select.down",
  confirm: "tui.select.confirm",
  cancel: "tui.select.cancel",
  interrupt: "app.interrupt",
  scroll_up: "tui.editor.cursorUp",
  scroll_down: "tui.editor.cursorDown",
  page_up: "tui.editor.pageUp",
  page_down: "tui.editor.pageDown",
} as const;
const PASTE = /^\x1b\[200~(.*)\x1b\[201~$/s;
/** Even with every character escaped, this fits one line of the wire. */
const LONGEST_PASTE = 2 << 20;
const ANSWER_MS = 250;
const TYPING_MS = 3000;

export async function openControlCenter(engine: Engine, ctx: ExtensionContext): Promise<void> {
  const { ui } = ctx;
  const empty = await engine.request<string | null>("nothing_to_view");
  if (empty) return ui.notify(empty, "info");
  const failure = await ui.custom<Error | undefined>(
    (tui, _theme, keybindings, done) => {
      const closing = new AbortController();
      const look = () => ({ size: [tui.terminal.columns, tui.terminal.rows], palette: palette(ui.theme) });
      const send = (input: object) => {
        if (!closing.signal.aborted) engine.request("input", input).catch(closeUnasked);
      };
      let told = look();
      let frame: string[] = [];
      let fitted: { width: number; rows: string[] } | undefined;
      let focused = false;
      let keyAt = 0;
      let half = "";
      let midLine = false;
      const unlisten = engine.on<string[]>("frame", (rows) => {
        [frame, fitted] = [rows, undefined];
        // Pi has just drawn for the key itself, and would put off the frame that answers it.
        if (performance.now() - keyAt < ANSWER_MS) tui.renderNow();
        else tui.requestRender();
      });
      function close(error?: Error): void {
        if (closing.signal.aborted) return;
        closing.abort();
        unlisten();
        done(error);
      }
      function closeUnasked(error?: Error): void {
        const typing = midLine && performance.now() - keyAt < TYPING_MS;
        if (typing && !closing.signal.aborted && !engine.closed) dropRestOfLine(ui);
        close(error);
      }
      const view = { look: told, bindings: bindings(keybindings) };
      engine.request("view", view, closing.signal).then(() => close(), closeUnasked);
      return {
        get focused() {
          return focused;
        },
        // Another extension's dialog would open unseen under the overlay, and the next Enter would approve it.
        set focused(now: boolean) {
          if (focused && !now) queueMicrotask(closeUnasked);
          focused = now;
        },
        render(width: number) {
          if (engine.closed) return []; // the session is over, and its ui throws
          if (JSON.stringify(look()) !== JSON.stringify(told)) send({ look: (told = look()) });
          // A row wider than the screen crashes Pi, whose idea of a character's width may not be ours.
          const fit = (row: string) => (visibleWidth(row) > width ? truncateToWidth(row, width, "") : row);
          if (fitted?.width !== width) fitted = { width, rows: frame.map(fit) };
          return fitted.rows;
        },
        handleInput(data: string) {
          keyAt = performance.now();
          // Pi hands over a typed emoji as the two halves of a surrogate pair.
          if (/^[\ud800-\udbff]$/.test(data)) return void (half = data);
          [data, half] = [half + data, ""];
          midLine = parseKey(data) !== "enter";
          if (data.length > LONGEST_PASTE) close(new Error("That paste is too large for a terminal. Use a file."));
          else send({ keys: [key(data)] });
        },
        // Or the wheel would scroll the transcript underneath.
        handleMouse({ wheelDelta }) {
          if (!wheelDelta) return undefined;
          send({ keys: [{ name: wheelDelta < 0 ? "wheelup" : "wheeldown" }] });
          return { handled: true };
        },
        invalidate() {},
        dispose: () => close(),
      };
    },
    { overlay: true, overlayOptions: { width: "100%", maxHeight: "100%", anchor: "top-left" } },
  );
  if (failure) throw failure;
}

/** It may be the rest of a password, which must not reach Pi's editor, nor its Enter a dialog. */
function dropRestOfLine(ui: ExtensionContext["ui"]): void {
  const timer = setTimeout(() => unlisten(), TYPING_MS).unref();
  const unlisten = ui.onTerminalInput((data) => {
    const name = parseKey(data);
    const leaves = name === "escape" || name === "ctrl+c";
    if (leaves || name === "enter") unlisten();
    else timer.refresh();
    return { consume: !leaves };
  });
}

/** A key that came as an escape sequence goes by name, since the program may expect another sequence. */
function key(data: string): { name: string; data: string } {
  const pasted = PASTE.exec(data);
  if (pasted) return { name: "paste", data: pasted[1] };
  const name = parseKey(data) ?? { "\x1b[1~": "home", "\x1b[4~": "end" }[data] ?? "";
  return { name, data: decodePrintableKey(data) ?? (/^\x1b[[O]./.test(data) ? "" : data) };
}

function bindings(keybindings: KeybindingsManager): object {
  return Object.fromEntries(Object.entries(BINDINGS).map(([name, id]) => [name, keybindings.getKeys(id)]));
}

function palette(theme: Theme): object {
  const opening = (styled: string) => styled.split("\0")[0];
  const tones = {
    ...Object.fromEntries(TONES.map((tone) => [tone, opening(theme.fg(tone, "\0"))])),
    rule: opening(theme.fg("borderMuted", "\0")),
    selected: opening(theme.bg("selectedBg", "\0")),
  };
  return { tones, depth: process.env.NO_COLOR ? "none" : theme.getColorMode() === "truecolor" ? "rgb" : "256" };
}
