// What browsers and Node's ws do by themselves: compression, pongs and EventSource.

import assert from "node:assert/strict";
import { test } from "node:test";
import { WebSocket } from "ws";
import { inBrowser, openPage } from "./support/browser.js";
import { inFirefox, openInFirefox } from "./support/firefox.js";
import { byName, eventually, serve, startGateway } from "./support/gateway.js";
import { bufferingProxy } from "./support/proxy.js";

/** Publishes a batch, a large repetitive event and a large random one, and resolves to whether all came back. */
async function echo(Socket, url) {
  const batch = Array.from({ length: 500 }, (_, i) => ({ data: { bus: i, status: "IN_TRANSIT_TO ü 🚌" } }));
  const random = Array.from({ length: 20_000 }, Math.random).join("é");
  const requests = [batch, [{ data: "ab".repeat(500_000) }], [{ data: random }], batch];
  const socket = new Socket(`${url.replace("http", "ws")}/v1/ws?topic=disconnect&ack=false`);
  const sent = requests.flat().map((event) => event.data);
  const received = [];
  await new Promise((resolve, reject) => {
    socket.onclose = ({ code, reason }) => reject(new Error(`${code} ${reason}`));
    socket.onopen = () => {
      for (const events of requests)
        socket.send(JSON.stringify({ op: "publish", topic: "disconnect", events }));
    };
    socket.onmessage = ({ data }) => {
      received.push(...(JSON.parse(data).events ?? []).map((event) => event.data));
      if (received.length === sent.length) resolve();
    };
  });
  socket.close();
  return JSON.stringify(received) === JSON.stringify(sent);
}

const blankPage = (t) => serve(t, (_, reply) => reply.setHeader("Content-Type", "text/html").end());

const runners = [
  ["Node's ws", {}, (_, url) => echo(WebSocket, url)],
  ["Chromium", inBrowser, async (t, url) => (await openPage(t, await blankPage(t))).evaluate(echoing(url))],
  [
    "Firefox",
    inFirefox,
    async (t, url) => (await openInFirefox(t, await blankPage(t)))(`() => ${echoing(url)}`),
  ],
];
const echoing = (url) => `(${echo})(WebSocket, "${url}")`;

for (const [name, options, run] of runners) {
  test(`${name} compresses both ways`, options, async (t) => {
    const proxy = await bufferingProxy(t, await startGateway(t, { config: byName() }));
    assert.equal(await run(t, proxy.url), true);
    // Plain, each way takes 1.45 MB.
    assert.ok(proxy.up < 600_000 && proxy.down < 600_000, `${proxy.up} bytes up, ${proxy.down} down`);
  });
}

test("a page gets an event that takes longer than every timeout to pass a proxy", inBrowser, async (t) => {
  const config = { ...byName({ ack_timeout: "3s" }), limits: { ping_interval: "1s", ping_timeout: "3s" } };
  const gateway = await startGateway(t, { config });
  const proxy = await bufferingProxy(t, gateway, 2500);
  const data = Array.from({ length: 45_000 }, Math.random).join();
  await gateway.publish("latest", [{ key: "a", data }]);
  const page = await openPage(t, await blankPage(t));
  const received = await page.evaluate(
    async ([modules, url]) => {
      const { connect } = await import(`${modules}/client.js`);
      const client = connect(url, { idleTimeout: 3000 });
      return new Promise((resolve) => {
        const state = client.latest("latest", { onChange: () => state.size && resolve(state.get("a")) });
      });
    },
    [gateway.url, proxy.url],
  );
  assert.ok(received === data);
  assert.doesNotMatch(gateway.log, /disconnected/);
});

test("a plain EventSource resumes after a cut, and stays away once kicked", inBrowser, async (t) => {
  const gateway = await startGateway(t, { config: byName() });
  const proxy = await bufferingProxy(t, gateway);
  const page = await openPage(t, await blankPage(t));
  await gateway.publish("disconnect", [{ data: 1 }, { data: 2 }]);
  await page.evaluate((url) => {
    globalThis.seen = [];
    globalThis.source = new EventSource(`${url}/v1/topics/disconnect?last=1`);
    globalThis.source.onmessage = ({ data }) => globalThis.seen.push(JSON.parse(data).data);
  }, proxy.url);
  const sees = (want) => eventually(async () => assert.deepEqual(await page.evaluate("seen"), want));
  await sees([2]);

  proxy.cut();
  await gateway.publish("disconnect", [{ data: 3 }, { data: 4 }]);
  await sees([2, 3, 4]);

  const { connections } = await gateway.request("/v1/connections");
  await gateway.request(`/v1/connections/${connections.at(-1).id}`, "DELETE");
  await eventually(async () => assert.equal(await page.evaluate("source.readyState"), 2));
});
