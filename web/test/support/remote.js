// Calls to a browser's remote control. WebDriver BiDi and the DevTools protocol frame them alike.

import { once } from "node:events";
import { WebSocket } from "ws";

/** Connects, and returns a function that calls a method. `onEvent` gets each event's parameters. */
export async function remoteControl(address, onEvent = () => {}) {
  const socket = new WebSocket(address);
  await once(socket, "open");
  socket.on("message", (text) => {
    const message = JSON.parse(text);
    if (message.id) socket.emit(`reply ${message.id}`, message);
    else onEvent(message.params);
  });
  let lastId = 0;
  return async (method, params, sessionId) => {
    socket.send(JSON.stringify({ id: ++lastId, method, params, sessionId }));
    const [reply] = await once(socket, `reply ${lastId}`);
    if (reply.error || reply.result.exceptionDetails) throw new Error(JSON.stringify(reply));
    return reply.result;
  };
}
