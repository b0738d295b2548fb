// Real Firefox: the one that FIREFOX names, or the first on PATH. Playwright needs a build of its
// own, so this speaks WebDriver BiDi.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findBrowser } from "./browser.js";
import { eventually } from "./gateway.js";
import { remoteControl } from "./remote.js";

const { path, needed } = findBrowser("FIREFOX", ["firefox-esr", "firefox"]);

/** Options for a test that needs Firefox. */
export const inFirefox = needed;

/** The tests use only loopback addresses, and the browser calls nobody else. */
const PREFERENCES = {
  "network.dns.disabled": true,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "app.update.enabled": false,
  "app.normandy.enabled": false,
  "extensions.update.enabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
  "datareporting.healthreport.uploadEnabled": false,
  "toolkit.telemetry.enabled": false,
};

/** Opens a page, and returns a function that runs another in it. An uncaught error fails the test. */
export async function openInFirefox(t, url) {
  const profile = mkdtempSync(join(tmpdir(), "spillway-"));
  const lines = Object.entries(PREFERENCES).map(([name, value]) => `user_pref("${name}", ${value});\n`);
  writeFileSync(join(profile, "user.js"), lines.join(""));
  const flags = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"];
  const child = spawn(path, flags, {
    env: { ...process.env, HOME: profile },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const faults = [];
  t.after(async () => {
    if (child.kill()) await once(child, "close");
    rmSync(profile, { recursive: true, maxRetries: 5 });
    assert.deepEqual(faults, []);
  });
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  const address = await eventually(() => log.match(/BiDi listening on (ws:\S+)\n/)[1]);
  const send = await remoteControl(`${address}/session`, ({ type, level, text }) => {
    if (type === "javascript" && level === "error") faults.push(text);
  });
  await send("session.new", { capabilities: {} });
  await send("session.subscribe", { events: ["log.entryAdded"] });
  const { context } = await send("browsingContext.create", { type: "tab" });
  await send("browsingContext.navigate", { context, url, wait: "complete" });
  return async (action) => {
    const expression = `Promise.resolve((${action})()).then(JSON.stringify)`;
    const { result } = await send("script.evaluate", { expression, target: { context }, awaitPromise: true });
    return result.value && JSON.parse(result.value);
  };
}
