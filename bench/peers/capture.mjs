// Capture as a Node extension does it: decoded chunks, the newest 2 MiB in memory, all of it in a file.
// Each line of input is a job, and each line of output is what that job cost.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createWriteStream } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const nodePty = createRequire(`${process.argv[2]}/`)("node-pty");
const RING_BYTES = 2 << 20;

function keeper(source, spill) {
  const ring = [];
  let [oldest, kept] = [0, 0];
  spill.on("drain", () => source.resume());
  return (text) => {
    const bytes = Buffer.byteLength(text);
    ring.push({ text, bytes });
    for (kept += bytes; kept > RING_BYTES; ) kept -= ring[oldest++].bytes;
    if (oldest > ring.length / 2) oldest -= ring.splice(0, oldest).length;
    if (!spill.write(text)) source.pause();
  };
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, command, pty, log } = JSON.parse(line);
  const [began, cpu] = [performance.now(), process.cpuUsage()];
  const spill = createWriteStream(log, { mode: 0o600, highWaterMark: 4 * RING_BYTES });
  if (pty) {
    const child = nodePty.spawn("bash", ["-c", command], { cols: 120, rows: 30 });
    child.onData(keeper(child, spill));
    await new Promise((resolve) => child.onExit(resolve));
  } else {
    const child = spawn("bash", ["-c", command], { stdio: ["ignore", "pipe", "ignore"] });
    child.stdout.setEncoding("utf8").on("data", keeper(child.stdout, spill));
    await once(child, "close");
  }
  await once(spill.end(), "close");
  const { user, system } = process.cpuUsage(cpu);
  console.log(JSON.stringify({ id, result: [(performance.now() - began) / 1e3, (user + system) / 1e6] }));
}
