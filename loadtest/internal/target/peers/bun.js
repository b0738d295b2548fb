/* global Bun */
// The least that a fan-out server on Bun can be: its native topics, with no
// acks, numbering or history. A message is "S" and a topic to subscribe, or "P"
// and a topic followed by one event on each line to publish.
import process from "node:process";

const { PORT, CERT_FILE, KEY_FILE } = process.env;

const server = Bun.serve({
  hostname: "127.0.0.1",
  port: Number(PORT),
  tls: CERT_FILE && KEY_FILE ? { cert: Bun.file(CERT_FILE), key: Bun.file(KEY_FILE) } : undefined,
  fetch(request) {
    if (server.upgrade(request)) return undefined;
    return new Response("WebSockets only", { status: 426 });
  },
  websocket: { message: obey },
});

/**
 * @param {{subscribe(topic: string): void, send(text: string): void}} socket
 * @param {string} command
 */
function obey(socket, command) {
  const lines = command.split("\n");
  const topic = lines[0].slice(1);
  if (command.startsWith("S")) {
    socket.subscribe(topic);
    socket.send("ok");
    return;
  }
  for (let i = 1; i < lines.length; i++) server.publish(topic, lines[i]);
}
