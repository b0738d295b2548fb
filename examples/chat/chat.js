// The chat's page. A room is one stream and two live maps, which show.js draws.

import { connect } from "spillway-client";
import * as show from "./show.js";

const PAGE = 50;
const me = new URLSearchParams(location.search).get("user") ?? "";

/**
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {AbortSignal} [signal]
 */
async function askBackend(path, query, signal) {
  const reply = await fetch(`${path}?${new URLSearchParams({ user: me, ...query })}`, {
    method: "POST",
    signal,
  });
  if (!reply.ok) throw new Error(`the backend answered ${reply.status}`, { cause: reply.status });
  return reply.text();
}

function start() {
  const gateway = connect(undefined, {
    token: ({ signal }) =>
      askBackend("token", {}, signal).catch((error) => {
        if (error.cause === 403) {
          gateway.close();
          show.screen("removed");
        }
        throw error;
      }),
  });
  let leave = enter(gateway);
  addEventListener("hashchange", () => {
    leave();
    leave = enter(gateway);
  });
}

/**
 * Enters the room that the address names, and returns the function that leaves it.
 * @param {ReturnType<typeof connect>} gateway
 */
function enter(gateway) {
  const room = location.hash.slice(1) || "general";
  const [chat, typists] = [`chat.${room}`, `typing.${room}`];
  const list = show.room(room);

  const messages = gateway.stream(chat, {
    last: PAGE,
    onEvent: list.append,
    onGap: list.gap,
    onStatus: show.status,
  });
  const online = gateway.presence(chat, { onChange: () => show.online(online, me, remove) });
  const typing = gateway.latest(typists, { onChange: () => show.typing([...typing.keys()], me) });

  show.earlier.onclick = () => messages.history({ limit: PAGE }).then(list.prepend, show.problem);

  // The rule's ttl deletes the key of a user who stops typing, or whose tab dies.
  let typedAt = 0;
  show.text.oninput = () => {
    if (Date.now() - typedAt < 2000) return;
    typedAt = Date.now();
    gateway.publish(typists, { key: me, data: true }).catch(() => {});
  };

  show.composer.onsubmit = (event) => {
    event.preventDefault();
    const text = show.text.value;
    show.sending();
    typedAt = 0;
    gateway.publish(chat, { data: { text } }).catch((error) => {
      show.text.value ||= text;
      show.problem(error);
    });
    gateway.publish(typists, { key: me, delete: true }).catch(() => {});
  };

  return () => [messages, online, typing].forEach((subscription) => subscription.close());
}

/** @param {string} whom */
function remove(whom) {
  askBackend("remove", { whom }).catch(show.problem);
}

show.screen(me ? "chat" : "login");
if (me) start();
