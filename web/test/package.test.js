import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const checkout = fileURLToPath(new URL("../..", import.meta.url));

const program = `
import { connect, type LiveMap, type Position } from "spillway-client";
const gateway = connect("http://127.0.0.1:8080", { token: async () => "t" });
const fleet: LiveMap<{ lat: number }> = gateway.latest("fleet");
export const lat: number | undefined = fleet.get("bus")?.lat;
export const at: Position | undefined = gateway.stream("t", { onEvent() {}, onGap() {} }).position;
// @ts-expect-error: a stream must handle gaps
gateway.stream("t", { onEvent() {} });
`;

test("the packed client installs, loads and carries its types", (t) => {
  const project = mkdtempSync(join(tmpdir(), "spillway-"));
  t.after(() => rmSync(project, { recursive: true }));
  const run = (command, cwd = project) => execSync(command, { cwd, encoding: "utf8" }).trim();
  const archive = run(`npm pack --silent --pack-destination "${project}"`, checkout);
  writeFileSync(join(project, "package.json"), '{"type":"module"}');
  writeFileSync(join(project, "main.ts"), program);
  writeFileSync(join(project, "main.js"), 'console.log(Object.keys(await import("spillway-client")).join())');
  run(`npm install --offline --silent --no-audit ./${archive}`);

  assert.equal(run("node main.js"), "SpillwayError,connect");
  assert.equal(
    run(`"${join(checkout, "node_modules/.bin/tsc")}" --strict --noEmit --module nodenext main.ts`),
    "",
  );
});
