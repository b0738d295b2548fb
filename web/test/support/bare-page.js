// A page for benchmarks. Playwright has Chromium copy every WebSocket message to it, which costs
// more than the client under test does, so this speaks the DevTools protocol with no domain enabled.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { executablePath, FLAGS } from "./browser.js";
import { eventually } from "./gateway.js";
import { remoteControl } from "./remote.js";

async function launch(t) {
  const profile = mkdtempSync(join(tmpdir(), "spillway-"));
  const flags = [
    "--headless",
    "--no-sandbox",
    "--disable-background-networking",
    "--remote-debugging-port=0",
  ];
  const child = spawn(executablePath, [...FLAGS, ...flags, `--user-data-dir=${profile}`, "about:blank"]);
  t.after(async () => {
    if (child.kill()) await once(child, "close");
    rmSync(profile, { recursive: true, maxRetries: 5 });
  });
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  return remoteControl(await eventually(() => log.match(/(ws:\S+)\n/)[1]));
}

/** Opens a page of 1280 by 800. `browser` and `send` call a DevTools method on the browser and the page. */
export async function openBarePage(t, url) {
  const browser = await launch(t);
  const { targetId } = await browser("Target.createTarget", { url: "about:blank" });
  const { sessionId } = await browser("Target.attachToTarget", { targetId, flatten: true });
  const send = (method, params) => browser(method, params, sessionId);
  const screen = { width: 1280, height: 800, deviceScaleFactor: 1, mobile: false };
  await send("Emulation.setDeviceMetricsOverride", screen);
  await send("Page.navigate", { url });
  async function evaluate(action, argument) {
    const expression = `(${action})(${JSON.stringify(argument)})`;
    return (await send("Runtime.evaluate", { expression, awaitPromise: true, returnByValue: true })).result
      .value;
  }
  return { browser, send, evaluate };
}
