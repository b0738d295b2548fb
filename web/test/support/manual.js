// The snippets of the manual, as they are printed.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { checkout } from "./gateway.js";

/** Returns a page's code blocks in one language. */
export function snippets(page, language = "js") {
  const blocks = readFileSync(join(checkout, page), "utf8").matchAll(/^```(\w+)\n(.*?)^```/gms);
  return [...blocks].filter((block) => block[1] === language).map((block) => block[2]);
}

/** The JavaScript of docs/browser.md, in order. A snippet that is added there needs a name and a test. */
export const manual = {};
const NAMES = ["connect", "map", "chat", "inbox", "history", "react", "publishing"];
for (const [i, text] of snippets("docs/browser.md").entries()) manual[NAMES[i]] = text;
assert.deepEqual(Object.keys(manual), NAMES);

/** The functions that the snippets leave to the reader. */
export const LEFT_TO_READER = [
  "move",
  "erase",
  "append",
  "clear",
  "showUsers",
  "prepend",
  "notify",
  "reloadInbox",
];

export const RULES = [
  { match: "fleet*", policy: "latest" },
  { match: "chat.*", policy: "disconnect", sender: true, presence: true },
  { match: "*", policy: "disconnect" },
];
