// A client whose sockets and clock the test drives by hand, for orders of events that a real
// gateway gives only by chance.

import { connect } from "../../client.js";

/** Lets every promise that can settle do so. */
export const settle = () => new Promise((resolve) => setImmediate(resolve));

export async function scripted(t, options = {}) {
  t.mock.timers.enable({ apis: ["setTimeout", "Date"], now: 1_800_000_000_000 });
  const sockets = [];

  class Socket {
    static OPEN = 1;
    readyState = 0;
    sent = [];
    constructor(url) {
      this.url = url;
      sockets.push(this);
    }
    send(text) {
      this.sent.push(JSON.parse(text));
    }
    close() {
      this.readyState = 3;
    }
  }

  const client = connect("http://gateway.test", { WebSocket: Socket, ...options });
  t.after(() => client.close());
  const rig = {
    client,
    sockets,
    /** Returns what the client has sent since the last call. */
    sent: () => sockets.at(-1).sent.splice(0),
    async tick(ms) {
      t.mock.timers.tick(ms);
      await settle();
    },
    async accept() {
      sockets.at(-1).readyState = 1;
      sockets.at(-1).onopen();
      await settle();
    },
    /** Delivers messages, on the topic "t" unless they say otherwise. */
    async say(...messages) {
      for (const message of messages) {
        sockets.at(-1).onmessage({ data: JSON.stringify({ topic: "t", ...message }) });
      }
      await settle();
    },
    async drop(code = 1006, reason = "") {
      sockets.at(-1).readyState = 3;
      sockets.at(-1).onclose({ code, reason });
      await settle();
    },
    retry: () => rig.tick(Math.ceil(client.status.retryAt - Date.now())),
    async reconnect() {
      await rig.drop();
      await rig.retry();
      await rig.accept();
    },
  };
  await rig.tick(1);
  return rig;
}

export const subscribed = (policy, epoch, seq) => ({ op: "subscribed", policy, epoch, seq });
export const events = (...seqs) => ({
  op: "events",
  events: seqs.map((seq) => ({ seq, ts: seq, data: seq })),
});
/** A batch from pairs of key and data. A key alone is a delete. */
export const state = (...entries) => ({
  op: "events",
  events: entries.map(([key, data], i) => ({
    seq: i + 1,
    ts: 1,
    key,
    ...(data ? { data } : { delete: true }),
  })),
});
export const synced = { op: "synced" };

/** An async handler that finishes only when the test says so. */
export function gatedHandler() {
  const waiting = [];
  const handler = (value) => {
    handler.seen.push(value.seq ?? value);
    return new Promise((resolve) => waiting.push(resolve));
  };
  handler.seen = [];
  handler.finish = async () => {
    waiting.shift()();
    await settle();
  };
  return handler;
}
