// One more try, with a new token, for what is forbidden.

import assert from "node:assert/strict";
import { test } from "node:test";
import { scripted, settle, subscribed, synced } from "./support/scripted.js";

const forbidden = (fields) => ({ op: "error", code: "forbidden", message: "no", ...fields });
const published = (id) => ({ op: "published", id, epoch: "e", first: id, last: id });

async function signedIn(t, supply = (count) => `token-${count}`) {
  let issued = 0;
  const rig = await scripted(t, { token: () => supply(++issued) });
  await rig.accept();
  await rig.say({ op: "authenticated" });
  rig.sent();
  return rig;
}

test("subscriptions that are forbidden together share one new token, and get one more try", async (t) => {
  const rig = await signedIn(t);
  const [joined, barred] = [rig.client.latest("t"), rig.client.latest("u")];
  const failure = assert.rejects(barred.closed, { code: "forbidden" });
  rig.sent();
  await rig.say(forbidden(), forbidden({ topic: "u" }));
  assert.deepEqual(
    rig.sent().map((m) => m.token ?? m.topic),
    ["token-2", "t", "u"],
  );
  await rig.say(subscribed("latest", "e", 0), synced, forbidden({ topic: "u" }));
  await failure;
  assert.deepEqual([joined.status.state, rig.sent()], ["live", []]);
});

test("forbidden publishes are tried again in order, ahead of later ones", async (t) => {
  const rig = await signedIn(t);
  const publish = (data) => rig.client.publish("t", { data });
  const receipts = [publish(1), publish(2)];
  rig.sent();
  await rig.say(forbidden({ id: 1 }));
  receipts.push(publish(3));
  assert.deepEqual(rig.sent(), [{ op: "auth", token: "token-2" }]);
  await rig.say(forbidden({ id: 2 }));
  assert.deepEqual(
    rig.sent().map((m) => [m.id, m.errors]),
    [
      [1, 2],
      [2, 2],
      [3, 2],
    ],
  );
  await rig.say(published(1), published(2), { ...published(3), stale: 1 });
  assert.deepEqual(
    (await Promise.all(receipts)).map((r) => r.stale),
    [undefined, undefined, 1],
  );
});

test("a publish that is forbidden twice fails, and takes those behind it along", async (t) => {
  const rig = await signedIn(t);
  const fails = (data) => assert.rejects(rig.client.publish("t", { data }), { code: "forbidden" });
  const first = fails(1);
  rig.sockets[0].onmessage({ data: JSON.stringify(forbidden({ id: 1, topic: "t" })) });
  const second = fails(2);
  await settle();
  rig.sent();
  await rig.say(forbidden({ id: 1 }), forbidden({ id: 2 }));
  assert.deepEqual(rig.sent(), []);
  await Promise.all([first, second]);
});

test("forbidden stands when no new token can be had", async (t) => {
  const rig = await signedIn(t, (count) => (count === 1 ? "first" : Promise.reject(new Error("down"))));
  const failures = [rig.client.latest("t").closed, rig.client.publish("t", { data: 1 })].map((promise) =>
    assert.rejects(promise, { code: "forbidden" }),
  );
  await rig.say(forbidden(), forbidden({ id: 1 }));
  await Promise.all(failures);
});
