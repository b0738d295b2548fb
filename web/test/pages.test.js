// What holds for every page, and the console.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { WebSocket } from "ws";
import { connect } from "../client.js";
import { cells, inBrowser, openPage, shows } from "./support/browser.js";
import { byName, eventually, SECRETS, serve, startGateway } from "./support/gateway.js";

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

  const feeds = [
    { ...feed, state: "silent", covered: 0, not_covered: [MARKUP], refused: [], last_error: MARKUP },
  ];
  await page.route("**/v1/feeds", (route) => route.fulfill({ json: { feeds } }));
  await page.goto(`${gateway.url}/console`);
  await shows(page, "#feeds td:last-child", MARKUP);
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

test("the map takes a token, from a form or a fragment, and puts it in no URL", inBrowser, async (t) => {
  const gateway = await startGateway(t, { config: byName(), env: SECRETS });
  await gateway.publish("latest", { key: "a", data: 1 });
  const token = gateway.token("--subscribe", "latest");
  const page = await openPage(t, `${gateway.url}/?topic=latest`);
  const urls = [];
  page.on("request", (request) => urls.push(request.url()));
  page.on("websocket", (socket) => urls.push(socket.url()));

  await page.fill("#credential", ` Bearer ${token} `);
  await page.press("#credential", "Enter");
  await shows(page, "#count", "1");
  await page.getByText("Sign out").click();
  await shows(page, "dialog h2", "Sign in");

  await page.goto(`${gateway.url}/?topic=latest#token=${token}`);
  await shows(page, "#count", "1");
  assert.deepEqual(
    [...urls, page.url(), gateway.log].filter((text) => text.includes(token)),
    [],
  );
});

test("the console takes the key, shows a stuck reader first, and disconnects it", inBrowser, async (t) => {
  const gateway = await startGateway(t, { config: byName({ window: 2 }), env: SECRETS });
  const [, stuck] = await Promise.all(
    ["latest", "disconnect"].map(async (topic) => {
      const socket = new WebSocket(`${gateway.url}/v1/ws?topic=${topic}`);
      t.after(() => socket.terminate());
      await once(socket, "open");
      socket.send(JSON.stringify({ op: "auth", token: gateway.token("--subscribe", "*") }));
      await new Promise((resolve) => socket.on("message", (text) => text.includes('"synced"') && resolve()));
      return socket;
    }),
  );
  await gateway.publish(
    "disconnect",
    [1, 2, 3, 4, 5].map((data) => ({ data })),
  );

  const page = await openPage(t, `${gateway.url}/console`);
  await page.fill("#credential", SECRETS.GATEWAY_API_KEY);
  await page.press("#credential", "Enter");
  await shows(page, "#connections tbody tr", /^ada · .*disconnect\s+2 \/ 2\s+3 · /s);
  await shows(page, "#topics tbody tr", /^disconnect\s+disconnect.*\s1\s+0\s+5 events/s);
  await shows(page, "#catch-up header p", /^2 subscriptions, mean/);

  page.on("dialog", (dialog) => dialog.accept());
  const closed = once(stuck, "close");
  await page.getByRole("button", { name: "Disconnect" }).first().click();
  assert.equal((await closed)[0], 4003);
  await eventually(async () => assert.deepEqual(await cells(page, "#disconnects"), [["kicked", "", "1"]]));

  await gateway.kill();
  await shows(page, "#banner", /does not answer/);
});

test(
  "the console lists named consumers, deletes one, and says when it cannot list them",
  inBrowser,
  async (t) => {
    const gateway = await startGateway(t, {
      config: { topics: [{ match: "pay:*", policy: "wait", durable: true }] },
      env: SECRETS,
    });
    const client = connect(gateway.url, { WebSocket, token: gateway.token("--subscribe", "*") });
    t.after(() => client.close());
    await gateway.publish("pay:eu", { data: 1 });
    const stream = client.stream("pay:eu", { consumer: "ledger", onEvent() {}, onGap: assert.fail });
    await eventually(() => assert.equal(stream.position?.seq, 1));
    client.close();
    await gateway.publish("pay:eu", [{ data: 2 }, { data: 3 }]);

    const page = await openPage(t, `${gateway.url}/console#token=${SECRETS.GATEWAY_API_KEY}`);
    await eventually(async () =>
      assert.deepEqual(await cells(page, "#consumers"), [["ledger", "ada", "pay:eu", "1", "2", "Delete"]]),
    );
    page.on("dialog", (dialog) => dialog.accept());
    await page.getByRole("button", { name: "Delete" }).click();
    await page.locator("#consumers").waitFor({ state: "hidden" });
    assert.deepEqual((await gateway.request("/v1/consumers")).consumers, []);

    const error = { code: "unavailable", message: MARKUP };
    await page.route("**/v1/consumers", (route) => route.fulfill({ status: 503, json: { error } }));
    await shows(page, "#consumers header p", `Cannot be listed: ${MARKUP}`);
    assert.ok(await page.locator("#banner").isHidden());
  },
);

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

test("a link with a mangled token asks for another", inBrowser, async (t) => {
  const gateway = await startGateway(t, { config: byName(), env: SECRETS });
  const page = await openPage(t, "about:blank");
  for (const [i, token] of ["100%x", "cut-short…", "a%0Ab"].entries()) {
    await page.goto(`${gateway.url}/?topic=latest${i}#token=${token}`);
    await shows(page, "dialog h2", "Sign in");
  }
});
