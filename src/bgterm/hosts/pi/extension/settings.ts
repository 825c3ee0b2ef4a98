// What the engine must be told of Pi, and what Pi must know before there is an engine.

import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import {
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
  getShellConfig,
} from "@earendil-works/pi-coding-agent";

/** The `tools` setting, found as settings.py finds it. The engine reports a bad value on first use. */
export function toolSet(): "terminal" | "bg" {
  const chosen = process.env.BGTERM_TOOLS?.trim() || /^\s*["']?tools["']?\s*=\s*["']+(.*?)["']/im.exec(config())?.[1];
  return chosen?.trim().toLowerCase() === "bg" ? "bg" : "terminal";
}

function config(): string {
  const windows = process.platform === "win32";
  const named = process.env[windows ? "LOCALAPPDATA" : "XDG_CONFIG_HOME"]?.trim() ?? "";
  const usual = join(homedir(), process.platform === "darwin" ? "Library/Application Support" : ".config");
  try {
    return readFileSync(join(isAbsolute(named) ? named : usual, "bgterm", "config.toml"), "utf8");
  } catch {
    return "";
  }
}

/** The folder, shell, prefix and environment that Pi's bash tool would use now. */
export function bashSettings(pi: ExtensionAPI, ctx: ExtensionContext): object {
  const { shellPath, shellCommandPrefix } = pi.getSettings();
  const pathName = Object.keys(process.env).find((name) => name.toUpperCase() === "PATH") ?? "PATH";
  const folders = (process.env[pathName] ?? "").split(delimiter);
  const bin = join(getAgentDir(), "bin");
  return {
    cwd: ctx.cwd,
    shell: getShellConfig(shellPath?.replace(/^~(?=$|[\\/])/, homedir)).shell,
    prefix: shellCommandPrefix ?? "",
    env: {
      ...process.env,
      [pathName]: (folders.includes(bin) ? folders : [bin, ...folders]).join(delimiter),
      // An undefined value drops one that Pi inherited.
      PI_SESSION_ID: ctx.sessionManager.getSessionId(),
      PI_SESSION_FILE: ctx.sessionManager.getSessionFile(),
      PI_PROVIDER: ctx.model?.provider,
      PI_MODEL: ctx.model?.id,
      PI_REASONING_LEVEL: ctx.thinkingLevel,
    },
  };
}
