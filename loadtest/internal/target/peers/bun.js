/* global Bun */
// The least that a fan-out server on Bun can be: its native topics, with no
// acks, numbering or history. A message is "S" and a topic to subscribe, or "P"
// and a topic followed by one event on each line to publish.
//
// With BATCHED, a request's events stay together as one message, as a user who
// wants speed would write it. With DEFLATED, that message is compressed.
import process from "node:process";

const { PORT, CERT_FILE, KEY_FILE, BATCHED, DEFLATED } = process.env;

const server = Bun.serve({
  hostname: "127.0.0.1",
  port: Number(PORT),
  tls: CERT_FILE && KEY_FILE ? { cert: Bun.file(CERT_FILE), key: Bun.file(KEY_FILE) } : undefined,
  fetch(request) {
    if (server.upgrade(request)) return undefined;
    return new Response("WebSockets only", { status: 426 });
  },
  websocket: { message: obey, perMessageDeflate: Boolean(DEFLATED) },
});

/**
 * @param {{subscribe(topic: string): void, send(text: string): void}} socket
 * @param {string} command
 */
function obey(socket, command) {
  if (command.startsWith("S")) {
    socket.subscribe(command.slice(1));
    socket.send("ok");
  } else if (BATCHED) {
    const end = command.indexOf("\n");
    server.publish(command.slice(1, end), command.slice(end + 1), Boolean(DEFLATED));
  } else {
    const lines = command.split("\n");
    const topic = lines[0].slice(1);
    for (let i = 1; i < lines.length; i++) server.publish(topic, lines[i]);
  }
}
