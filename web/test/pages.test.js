// What holds for every page.

import assert from "node:assert/strict";
import { test } from "node:test";
import { cells, inBrowser, openPage, shows } from "./support/browser.js";
import { byName, eventually, serve, startGateway } from "./support/gateway.js";

const MARKUP = "<img id=injected src=x><b>bold</b>";
const literally = new RegExp(MARKUP);

test("markup in keys, data and errors is shown as text", inBrowser, async (t) => {
  const body = { status: "ok", records: { [MARKUP]: { [MARKUP]: MARKUP }, z: { [MARKUP]: 1 } } };
  const url = await serve(t, (_, reply) => reply.end(JSON.stringify(body)));
  const feed = { name: "f", topic: "t", url, interval: "200ms", records: "records" };
  const gateway = await startGateway(t, { config: { feeds: [feed] } });
  const page = await openPage(t, gateway.url);
  const noneInjected = async () => assert.equal(await page.locator("#injected, b").count(), 0);

  await shows(page, "#records th:last-child", MARKUP);
  await shows(page, "#records td:first-child", MARKUP);
  await shows(page, "#records td:last-child", MARKUP);
  await page.fill("#search", "<img");
  await shows(page, "#matches", MARKUP);
  await page.press("#search", "Enter");
  await shows(page, "#record-key", MARKUP);
  assert.deepEqual(await cells(page, "#record-fields"), [[MARKUP, MARKUP]]);
  await noneInjected();

  // The gateway quotes a bad topic name in its refusal.
  await page.goto(`${gateway.url}/?topic=${encodeURIComponent(MARKUP)}`);
  await shows(page, "#banner", literally);
  await noneInjected();

  const { feeds } = await gateway.request("/v1/feeds");
  Object.assign(feeds[0], {
    not_covered: [MARKUP],
    not_covered_count: 1,
    warnings: [{ message: MARKUP }],
    last_error: MARKUP,
  });
  await page.route("**/v1/feeds", (route) => route.fulfill({ json: { feeds } }));
  await page.goto(`${gateway.url}/console`);
  await shows(page, "#feeds td:last-child", literally);
  await noneInjected();
});

test("the policy stops inline script and the making of markup", inBrowser, async (t) => {
  const page = await openPage(t, (await startGateway(t, {})).url);
  page.removeAllListeners("console");
  const outcome = await page.evaluate(() => {
    try {
      return new DOMParser().parseFromString("<b>", "text/html").nodeName;
    } catch (error) {
      return error.name;
    }
  });
  assert.equal(outcome, "TypeError");
});

test("no page is wider than a phone", inBrowser, async (t) => {
  const gateway = await startGateway(t, { args: ["demo"] });
  await gateway.publish("n".repeat(200), { data: 1 });
  const page = await openPage(t, gateway.url, { viewport: { width: 320, height: 640 } });
  const loaded = { "/": "#guide", "/demo/slow-reader": ".lane", "/console": "#feeds td" };
  for (const [path, selector] of Object.entries(loaded)) {
    await page.goto(gateway.url + path);
    await page.locator(selector).first().waitFor();
    const widths = await page.$$eval("html, main section .scroll", (all) => all.map((e) => e.scrollWidth));
    assert.ok(Math.max(...widths) <= 320, `${path}: ${widths}`);
  }
});

test("a page that is left lets go of its socket, and resumes when it returns", inBrowser, async (t) => {
  const gateway = await startGateway(t, { config: byName() });
  const page = await openPage(t, `${gateway.url}/?topic=latest`);
  await shows(page, "#state", "Live");
  await page.evaluate(() => dispatchEvent(new PageTransitionEvent("pagehide", { persisted: true })));
  await eventually(async () =>
    assert.equal((await gateway.request("/v1/stats")).disconnects.client_closed, 1),
  );
  await gateway.publish("latest", { key: "a", data: 1 });
  await page.evaluate(() => dispatchEvent(new PageTransitionEvent("pageshow", { persisted: true })));
  await shows(page, "#count", "1");
});

test(
  "the client keeps acking with no timers and no animation frames, as in a hidden tab",
  inBrowser,
  async (t) => {
    const gateway = await startGateway(t, { config: byName({ window: 4, queue: 8 }) });
    const page = await openPage(t, `${gateway.url}/console`);
    await page.evaluate(async () => {
      const { connect } = await import("/client.js");
      await new Promise((resolve) => {
        const onStatus = ({ state }) => state === "live" && resolve();
        window.stream = connect().stream("wait", { onEvent: async () => {}, onGap() {}, onStatus });
      });
      window.setTimeout = window.setInterval = window.requestAnimationFrame = () => 0;
    });
    for (let data = 1; data <= 100; data++) await gateway.publish("wait", { data });
    await eventually(async () => assert.equal(await page.evaluate(() => window.stream.position.seq), 100));
  },
);

test(
  "a handler that takes 200 ms an event stays within ten events, or 2 s, of live",
  inBrowser,
  async (t) => {
    const gateway = await startGateway(t, { config: byName() });
    const page = await openPage(t, `${gateway.url}/console`);
    // Each event carries the reader's count when it was published, so a busy machine does not change the lag.
    const { lags, skipped } = await page.evaluate(async () => {
      const { connect } = await import("/client.js");
      const publisher = connect();
      const result = { lags: [], skipped: 0 };
      const batch = () => Array.from({ length: 50 }, (_, key) => ({ key, data: result.lags.length }));
      await publisher.publish("latest", batch());
      connect().stream("latest", {
        onGap: ({ missed }) => (result.skipped += missed),
        async onEvent({ data }) {
          result.lags.push(result.lags.length - data);
          await Promise.all([
            publisher.publish("latest", batch()),
            new Promise((done) => setTimeout(done, 200)),
          ]);
        },
      });
      while (result.lags.length < 25) await new Promise((done) => setTimeout(done, 50));
      return result;
    });
    assert.ok(Math.max(...lags) <= 10, `events behind: ${lags}`);
    assert.ok(skipped > 0);
  },
);

test("a page whose settings cannot be read says so, and tries again", inBrowser, async (t) => {
  const gateway = await startGateway(t, { config: byName() });
  const page = await openPage(t, "about:blank");
  await page.route("**/settings.json", (route) => route.abort());
  await page.goto(`${gateway.url}/?topic=latest`);
  await shows(page, "#banner", /cannot start yet.*Trying again/s);
  await page.unroute("**/settings.json");
  await shows(page, "#state", "Live");
});
