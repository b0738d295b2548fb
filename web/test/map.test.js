import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { cells, inBrowser, openPage, shows } from "./support/browser.js";
import { byName, checkout, eventually, serve, startGateway } from "./support/gateway.js";

const buses = join(checkout, "../shared/feeds/gtfsrt-nyc-bus.pb");

/** The middle of whatever is drawn on the marker canvas, in page pixels. */
const inkCentre = (page) =>
  page.$eval("#markers", async (canvas) => {
    await new Promise(requestAnimationFrame);
    const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let [x, y, count] = [0, 0, 0];
    for (let i = 0; i < data.length / 4; i++) {
      if (data[4 * i + 3]) [x, y, count] = [x + (i % width), y + Math.floor(i / width), count + 1];
    }
    const { left, top } = canvas.getBoundingClientRect();
    return { x: left + x / count + 0.5, y: top + y / count + 0.5 };
  });

const drawnAt = (page, x, y) =>
  eventually(async () => {
    const ink = await inkCentre(page);
    assert.ok(Math.hypot(ink.x - x, ink.y - y) < 3, `drawn at ${ink.x}, ${ink.y}; want ${x}, ${y}`);
  });

async function mapOfOne(t, options) {
  const gateway = await startGateway(t, { config: byName() });
  await gateway.publish("latest", { key: "tram", data: { lat: 48.2, lon: 16.37 } });
  const page = await openPage(t, gateway.url, options);
  await shows(page, "#count", "1");
  const box = await page.locator("#markers").boundingBox();
  const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
  await drawnAt(page, x, y);
  return { gateway, page, x, y };
}

test("serve --feed shows New York's buses", { skip: inBrowser.skip || !existsSync(buses) }, async (t) => {
  const upstream = await serve(t, (_, reply) => reply.end(readFileSync(buses)));
  const gateway = await startGateway(t, { args: ["serve", "--feed", upstream] });
  const page = await openPage(t, gateway.url);
  await shows(page, "#state", "Live");
  await shows(page, "#count", "3,018");
  assert.ok(await page.locator("#unplaced").isHidden(), "every bus is on the map");
  await page.fill("#search", "nyct_9771");
  await page.press("#search", "Enter");
  await shows(page, "#record-key", "MTA NYCT_9771");
});

test(
  "after a restart the page equals the topic, without the keys deleted meanwhile",
  inBrowser,
  async (t) => {
    let stock = { a: { n: 1 }, b: { n: 1 }, c: { n: 1 }, gone: { lat: 1, lon: 1 } };
    const url = await serve(t, (_, reply) => reply.end(JSON.stringify(stock)));
    const gateway = await startGateway(t, {
      config: { feeds: [{ name: "stock", topic: "stock", url, interval: "1s" }] },
    });
    const page = await openPage(t, gateway.url);
    await shows(page, "#count", "4");

    await gateway.kill();
    await shows(page, "#banner", /connection is down/);
    await shows(page, "#count", "4");
    stock = { a: { n: 1 }, c: { n: 2 }, d: { n: 3 } };
    await gateway.start();

    await eventually(async () => {
      const rows = (await cells(page, "#records")).map(([key, , n]) => [key, { n: Number(n) }]);
      assert.deepEqual(Object.fromEntries(rows), stock);
    });
    await shows(page, "#count", "3");
    await page.locator("#banner").waitFor({ state: "hidden" });
  },
);

test("mouse and keyboard pan, zoom, fit and select", inBrowser, async (t) => {
  const { page, x, y } = await mapOfOne(t);
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(x - 100, y + 40, { steps: 3 });
  await page.mouse.up();
  await drawnAt(page, x - 100, y + 40);
  assert.ok(await page.locator("#record").isHidden(), "a drag selects nothing");
  await page.keyboard.press("+");
  await drawnAt(page, x - 200, y + 80);
  await page.keyboard.press("ArrowLeft");
  await drawnAt(page, x - 120, y + 80);
  await page.mouse.move(x, y);
  await page.mouse.wheel(0, 250);
  await drawnAt(page, x - 60, y + 40);
  await page.keyboard.press("f");
  await drawnAt(page, x, y);
  await page.mouse.click(x + 5, y);
  await shows(page, "#record-key", "tram");
  await page.keyboard.press("Escape");
  await page.locator("#record").waitFor({ state: "hidden" });
});

test("a crowd is drawn where single markers would be, and a search dims the rest", inBrowser, async (t) => {
  const { gateway, page, x, y } = await mapOfOne(t);
  const crowd = Array.from({ length: 1500 }, (_, key) => ({ key, data: { lat: 48.2, lon: 16.37 } }));
  await gateway.publish("latest", crowd);
  await shows(page, "#count", "1,501");
  await page.focus("#markers");
  await page.keyboard.press("ArrowLeft");
  await drawnAt(page, x + 80, y);
  const opacity = () =>
    page.$eval(
      "#markers",
      (canvas) =>
        canvas.getContext("2d").getImageData(canvas.width / 2 + 80, canvas.height / 2, 1, 1).data[3],
    );
  assert.equal(await opacity(), 255);
  await page.fill("#search", "no such key");
  await eventually(async () => assert.equal(await opacity(), Math.floor(0.18 * 255)));
  await page.fill("#search", "tram");
  await eventually(async () => assert.equal(await opacity(), 255));
});

test("touch pans, pinches and selects", inBrowser, async (t) => {
  const { page, x, y } = await mapOfOne(t, { hasTouch: true, viewport: { width: 390, height: 800 } });
  const session = await page.context().newCDPSession(page);
  const gesture = async (from, to) => {
    for (const [type, xs] of [
      ["touchStart", from],
      ["touchMove", to],
      ["touchEnd", []],
    ]) {
      const touchPoints = xs.map((dx, id) => ({ id, x: x + dx, y }));
      await session.send("Input.dispatchTouchEvent", { type, touchPoints });
    }
  };
  await gesture([0], [40]);
  await drawnAt(page, x + 40, y);
  await gesture([-50, 50], [-100, 100]);
  await drawnAt(page, x + 80, y);
  await page.touchscreen.tap(x + 80, y);
  await shows(page, "#record-key", "tram");
});

test("the panel follows its record, digits intact, until it is deleted", inBrowser, async (t) => {
  const { gateway, page, x, y } = await mapOfOne(t);
  await page.mouse.click(x, y);
  await gateway.request(
    "/v1/topics/latest",
    "POST",
    '{"key":"tram","data":{"trip":{"id":9007199254740993}}}',
  );
  await eventually(async () =>
    assert.deepEqual(await cells(page, "#record-fields"), [["trip.id", "9007199254740993"]]),
  );
  await gateway.publish("latest", { key: "tram", delete: true });
  await shows(page, "#record-age", "No longer in the topic");
});

test("the rule's position setting and the tile server are used", inBrowser, async (t) => {
  const asked = [];
  const tileServer = await serve(t, (request, reply) => {
    asked.push(request.url);
    reply.writeHead(404).end();
  });
  const gateway = await startGateway(t, {
    config: {
      tiles: `${tileServer}/{z}/{x}/{y}.png`,
      tiles_credit: "© A tile server",
      topics: [{ match: "rows", policy: "latest", position: { lat: "2", lon: "1" } }],
    },
  });
  await gateway.publish("rows", [
    { key: "placed", data: ["x", -0.1276, 51.5072] },
    { key: "unplaced", data: ["y", null, null] },
  ]);
  const page = await openPage(t, gateway.url);
  await shows(page, "#unplaced-title", "1 record without a position");
  await shows(page, "#credit", "© A tile server");
  await eventually(() => assert.ok(asked.includes("/16/32744/21792.png"), asked.join()));
});

test("the data's age is right on a computer whose clock is wrong", inBrowser, async (t) => {
  const { page } = await mapOfOne(t);
  await page.clock.setSystemTime(Date.now() + 5 * 3_600_000);
  await page.reload();
  await shows(page, "#age", /^[\d.]+ s$/);
});
