// Real Chromium: the one that CHROMIUM names, or the first on PATH.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { eventually } from "./gateway.js";

export const FLAGS = ["--disable-gpu", "--disable-quic"];

/** Finds a browser. Without one, `needed` skips a test, except that under CI this throws. */
export function findBrowser(variable, names) {
  const candidates = process.env.PATH.split(delimiter).flatMap((dir) => names.map((name) => join(dir, name)));
  const path = process.env[variable] ?? candidates.find(existsSync);
  const skip = !path && `no ${names[0]} on PATH: install it, or set ${variable}`;
  if (skip && process.env.CI) throw new Error(skip);
  return { path, needed: { skip } };
}

/** `inBrowser` is the options for a test that needs Chromium. */
export const { path: executablePath, needed: inBrowser } = findBrowser("CHROMIUM", [
  "chromium",
  "chromium-browser",
  "google-chrome",
]);

/** Opens a page. An uncaught error or a breach of the Content-Security-Policy fails the test. */
export async function openPage(t, url, options = {}) {
  // Users have the back-forward cache on, and Playwright would turn it off.
  const ignoreDefaultArgs = ["--disable-back-forward-cache"];
  const browser = await chromium.launch({ executablePath, args: FLAGS, ignoreDefaultArgs });
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  const page = await context.newPage();
  page.setDefaultTimeout(60_000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on(
    "console",
    (entry) => /Content.Security.Policy|Trusted/.test(entry.text()) && faults.push(entry.text()),
  );
  t.after(async () => {
    await browser.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return page;
}

/** Presses Back. A page restored from the back-forward cache fires no load event to wait for. */
export const goBack = (page) => page.goBack({ waitUntil: "commit" });

/** Waits until an element is visible and has this text, or text that matches. */
export function shows(page, selector, want) {
  return eventually(async () => {
    const element = page.locator(selector).first();
    assert.ok(await element.isVisible(), `${selector} is not visible`);
    (want instanceof RegExp ? assert.match : assert.equal)(await element.innerText(), want);
  });
}

/** The text of a table's body, by row and cell. */
export const cells = (page, table) =>
  page.$$eval(`${table} tbody tr`, (rows) =>
    rows.map((row) => [...row.cells].map((cell) => cell.textContent)),
  );
