import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { byName, checkout, startGateway } from "./support/gateway.js";

const program = `
import { connect, type LiveMap, type Position } from "spillway-client";
const gateway = connect("http://127.0.0.1:8080", { token: async () => "t" });
const fleet: LiveMap<{ lat: number }> = gateway.latest("fleet");
export const lat: number | undefined = fleet.get("bus")?.lat;
export const at: Position | undefined = gateway.stream("t", { onEvent() {}, onGap() {} }).position;
// @ts-expect-error: a stream must handle gaps
gateway.stream("t", { onEvent() {} });
`;

const script = `
import { connect } from "spillway-client";
const gateway = connect(process.argv[2]);
await gateway.publish("latest", { key: "bus", data: 7 });
const fleet = gateway.latest("latest", { onChange: () => gateway.close() });
await fleet.closed;
console.log([...fleet].join());
`;

test("the packed client installs, carries its types, and lets Node exit once closed", async (t) => {
  const gateway = await startGateway(t, { config: byName() });
  const project = mkdtempSync(join(tmpdir(), "spillway-"));
  t.after(() => rmSync(project, { recursive: true }));
  const run = (command, cwd = project) => execSync(command, { cwd, encoding: "utf8" }).trim();
  const archive = run(`npm pack --silent --pack-destination "${project}"`, checkout);
  writeFileSync(join(project, "package.json"), '{"type":"module"}');
  writeFileSync(join(project, "main.ts"), program);
  writeFileSync(join(project, "main.js"), script);
  run(`npm install --offline --silent --no-audit ./${archive}`);

  assert.equal(run(`node --experimental-websocket --no-warnings main.js ${gateway.url}`), "bus,7");
  assert.equal(
    run(`"${join(checkout, "node_modules/.bin/tsc")}" --strict --noEmit --module nodenext main.ts`),
    "",
  );
});
