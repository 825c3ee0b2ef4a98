// Lays out the engine's cards and dock (ui/cards.py, ui/dock.py) at Pi's width, in Pi's theme.

import type { ExtensionContext, Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import { type Component, truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";

/** An elastic span is shortened so that the others fit. */
export type Span = { text: string; tone: ThemeColor; elastic?: boolean };
export type Card = { header: Span[]; body: string[]; preview: [number, number]; wrap?: boolean };
export type Dock = Span[][];
type Hints = { keyText(id: "app.tools.expand"): string };

const DOCK_KEY = "background-terminals";

/** For text that did not come through the engine: the model's arguments, and Pi's own errors. */
export function plain(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu, " ");
}

/** For an error, or a message that came with no card. */
export function textCard(content: string | { type: string; text?: string }[]): Card {
  const text = typeof content === "string" ? content : content.map((part) => part.text ?? "").join("\n");
  const body = text.split("\n").map(plain);
  return { header: [], body, preview: [0, body.length], wrap: true };
}

/** A line wider than the screen crashes Pi. */
function clip(text: string, width: number): string {
  // The resets that Pi puts around the ellipsis would also end the card's background.
  return truncateToWidth(text, Math.max(width, 0), "…").replaceAll("\x1b[0m", "");
}

function line(spans: Span[], width: number, theme: Theme): string {
  const size = (span: Span) => visibleWidth(span.text);
  const elastic = spans.filter((span) => span.elastic).sort((a, b) => size(a) - size(b));
  let room = spans.reduce((left, span) => left - (span.elastic ? 0 : size(span)), width);
  const texts = new Map<Span, string>();
  for (const span of elastic) {
    const text = clip(span.text, Math.max(Math.floor(room / (elastic.length - texts.size)), 1));
    texts.set(span, text);
    room -= visibleWidth(text);
  }
  return clip(spans.map((span) => theme.fg(span.tone, texts.get(span) ?? span.text)).join(""), width);
}

/** Pi renders every component of the transcript on every frame, so the lines are kept. */
function component(draw: (width: number) => string[], pad = 0): Component {
  let kept: { width: number; lines: string[] } | undefined;
  const indent = (text: string) => " ".repeat(pad) + text;
  return {
    render(width) {
      if (kept?.width !== width) kept = { width, lines: draw(Math.max(width - 2 * pad, 1)).map(indent) };
      return kept.lines;
    },
    invalidate: () => void (kept = undefined),
  };
}

export function paintCall(name: string, subject: unknown[], expanded: boolean, theme: Theme): Component {
  const title = theme.fg("toolTitle", theme.bold(name));
  return component((width) => {
    const text = `${title} ${theme.fg("accent", plain(subject.filter(Boolean).join(" ")))}`;
    return expanded ? wrapTextWithAnsi(text, width).map((row) => clip(row, width)) : [clip(text, width)];
  });
}

export function paintCard(cards: Card[], expanded: boolean, hints: Hints, theme: Theme, pad = 0): Component {
  const draw = (card: Card, width: number) => {
    const shown = expanded ? card.body : card.body.slice(...card.preview);
    const rows = expanded || card.wrap ? shown.flatMap((text) => wrapTextWithAnsi(text, width)) : shown;
    const more = shown.length < card.body.length || rows.some((row) => visibleWidth(row) > width);
    const hint = `... (${hints.keyText("app.tools.expand")} to expand)`;
    return [
      ...(card.header.length ? [line(card.header, width, theme)] : []),
      ...rows.map((row) => theme.fg("toolOutput", clip(row, width))),
      ...(more && !expanded ? [theme.fg("dim", clip(hint, width))] : []),
    ];
  };
  return component((width) => cards.flatMap((card) => draw(card, width)), pad);
}

/** A function that shows each new dock above the editor, and without one clears it. */
export function dockPainter(): (ctx: ExtensionContext, dock?: Dock) => void {
  let lines: Span[][] = [];
  let redraw: (() => void) | undefined;
  return (ctx, dock) => {
    if (!dock?.length) {
      if (lines.length) ctx.ui.setWidget(DOCK_KEY, undefined);
      [lines, redraw] = [[], undefined];
      return;
    }
    lines = dock;
    if (ctx.mode !== "tui") {
      const texts = lines.map((spans) => spans.map((span) => span.text).join(""));
      return ctx.ui.setWidget(DOCK_KEY, texts);
    }
    // Setting a widget again would move it below those of other extensions.
    if (redraw) return redraw();
    ctx.ui.setWidget(DOCK_KEY, (tui, theme) => {
      const view = component((width) => lines.map((spans) => line(spans, width, theme)), 1);
      redraw = () => {
        view.invalidate();
        tui.requestRender();
      };
      return view;
    });
  };
}
