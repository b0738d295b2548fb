// The snippets of docs/browser.md and the README, run in Chromium on a site of another origin.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { inBrowser, openPage } from "./support/browser.js";
import { checkout, eventually, SECRETS, serve, startGateway } from "./support/gateway.js";
import { LEFT_TO_READER, manual, RULES, snippets } from "./support/manual.js";

/**
 * Opens a page that runs the manual's `connect` snippet and then `code`. Calls of the functions that
 * are left to the reader are recorded. `hang` is how many token requests never get an answer.
 */
async function openSnippet(t, code, { prepare, settings, hang = 0 } = {}) {
  const site = await serve(t, (request, reply) => {
    if (request.url === "/my/token") return hang-- > 0 || reply.end(token);
    const imports = { "spillway-client": `${gateway.url}/client.js` };
    reply.setHeader("Content-Type", "text/html").end(`<!doctype html>
      <script type="importmap">${JSON.stringify({ imports })}</script>
      <script>
        calls = [];
        for (const name of ${JSON.stringify(LEFT_TO_READER)}) window[name] = (...values) => void calls.push([name, ...values]);
      </script>
      <script type="module">${manual.connect.replace("https://live.example", gateway.url)}\n${code}</script>`);
  });
  const config = { topics: RULES, origins: [site], ...settings };
  const gateway = await startGateway(t, { config, env: SECRETS });
  const token = gateway.token("--subscribe", "*", "--publish", "*");
  await prepare?.(gateway);
  return { gateway, site, page: await openPage(t, site) };
}

const calls = (page, name) =>
  page.evaluate((name) => window.calls.filter((call) => call[0] === name).map((call) => call.slice(1)), name);
const called = (page, name, want) => eventually(async () => assert.deepEqual(await calls(page, name), want));
const result = async (page) => (await page.waitForFunction(() => window.result)).jsonValue();
const numbered = (first, last) => Array.from({ length: last - first + 1 }, (_, i) => first + i);
const publishNumbers = (count) => (gateway) =>
  gateway.publish(
    "chat.7",
    numbered(1, count).map((data) => ({ data })),
  );

test("the first snippet is the example that the tests run", () => {
  const example = readFileSync(join(checkout, "examples/browser/vehicles.html"), "utf8");
  assert.deepEqual(snippets("docs/browser.md", "html"), [example]);
});

test("a live map holds its view", inBrowser, async (t) => {
  const bus = (key, lon, route) => ({ key, data: { lat: 47.4, lon, route } });
  const prepare = (gateway) =>
    gateway.publish("fleet", [bus("in", 8.6, 7), bus("other", 8.6, 9), bus("far", 9, 7)]);
  const { gateway, page } = await openSnippet(t, `${manual.map} window.result = [...fleet.keys()];`, {
    prepare,
  });
  assert.deepEqual(await result(page), ["in"]);
  assert.deepEqual((await calls(page, "move")).find(([key]) => key === "in")[1], [8.6, 47.4]);
  await gateway.publish("fleet", bus("in", 9, 7));
  await eventually(async () => assert.deepEqual((await calls(page, "erase")).at(-1), ["in"]));
});

test("a chat has no hole or repeat, scrolls back, and names its users", inBrowser, async (t) => {
  const code = `${manual.chat} window.result = await room.history();`;
  const { page } = await openSnippet(t, code, { prepare: publishNumbers(120) });
  const { events, more } = await result(page);
  await called(page, "append", [...numbered(71, 120).map((n) => ["api-key", n]), ["ada", "hi"]]);
  const [[older, olderHasMore]] = await calls(page, "prepend");
  assert.deepEqual(
    [...events, ...older].map((event) => event.data),
    numbered(1, 70),
  );
  assert.deepEqual([olderHasMore, more], [true, false]);
  await called(page, "showUsers", [[["ada"]]]);
});

test(
  "a remembered stream loses nothing to a reload or another tab, and has a reset once",
  inBrowser,
  async (t) => {
    const { gateway, site, page } = await openSnippet(t, `${manual.inbox} window.inbox = inbox;`);
    const live = (tab) => tab.waitForFunction(() => window.inbox?.status.state === "live");
    const other = await page.context().newPage();
    await other.goto(site);
    await Promise.all([live(page), live(other)]);
    await page.goto("about:blank");
    await gateway.publish("inbox.ada", { data: "meanwhile" });
    await called(other, "notify", [["meanwhile"]]);
    await page.goto(site);
    await called(page, "notify", [["meanwhile"]]);

    await gateway.kill();
    await gateway.start();
    await called(page, "reloadInbox", [[]]);
    await page.reload();
    await live(page);
    assert.deepEqual(await page.evaluate(() => window.calls), []);
  },
);

test("history pages back without a stream", inBrowser, async (t) => {
  const code = `${manual.history} window.result = [...earlier.events, ...newest.events].map((e) => e.data);`;
  const { page } = await openSnippet(t, code, { prepare: publishNumbers(45) });
  assert.deepEqual(await result(page), numbered(6, 45));
});

test("publishing reaches one topic and many", inBrowser, async (t) => {
  const code = `${manual.publishing} window.result = [receipt.last, results.map((r) => [r.topic, r.last]), failed];`;
  const { page } = await openSnippet(t, code);
  assert.deepEqual(await result(page), [
    2,
    [
      ["inbox.ada", 1],
      ["inbox.bob", 1],
    ],
    [],
  ]);
});

test("a token request that hangs costs one attempt", inBrowser, async (t) => {
  // The page's timers run thirty times as fast, but not the browser's own queue behind that request.
  const code = `const wait = setTimeout;
    window.setTimeout = (action, delay) => wait(action, delay === 15000 ? 500 : delay);
    await gateway.publish("news", { data: 1 }).catch((error) => (window.first = error.cause.code));
    while (gateway.status.state !== "open") await new Promise((resolve) => wait(resolve, 20));
    window.result = window.first;`;
  const { page } = await openSnippet(t, code, { hang: 1 });
  assert.equal(await result(page), "timeout");
});

test("a refused origin is named, and is no outage", inBrowser, async (t) => {
  const code = `gateway.latest("fleet").closed.catch((e) => (window.result = [gateway.status.state, e.code, e.message]));`;
  const { page } = await openSnippet(t, code, { settings: { origins: ["https://elsewhere.example"] } });
  assert.match((await result(page)).join(), /^closed,forbidden,.*origins/);
});

test(
  "a cookie serves for the socket and for history, and refreshToken takes up a new one",
  inBrowser,
  async (t) => {
    const settings = { auth: { cookie: "session" } };
    const { gateway, page } = await openSnippet(t, "", { settings, prepare: publishNumbers(3) });
    const tokens = ["chat.7", "chat.*"].map((topics) => gateway.token("--subscribe", topics));
    const outcomes = await page.evaluate(
      async ([url, tokens]) => {
        document.cookie = `session=${tokens[0]}`;
        const gateway = (await import("spillway-client")).connect(url);
        const read = (topic) =>
          new Promise((resolve) => {
            const onStatus = ({ state }) => state === "live" && resolve(state);
            gateway
              .stream(topic, { onEvent() {}, onGap() {}, onStatus })
              .closed.catch((e) => resolve(e.code));
          });
        const before = [
          await read("chat.7"),
          (await gateway.history("chat.7")).events.length,
          await read("chat.8"),
        ];
        document.cookie = `session=${tokens[1]}`;
        await gateway.refreshToken();
        return [...before, await read("chat.8")];
      },
      [gateway.url, tokens],
    );
    assert.deepEqual(outcomes, ["live", 3, "forbidden", "live"]);
  },
);
