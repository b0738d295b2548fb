// The demo's panel beside the map: what the visitor is seeing, and the switch that breaks it.

import { request, root } from "../pages/api.js";
import { el, find } from "../pages/dom.js";

const UPSTREAM = "demo/api/upstream";

const POLICIES = {
  wait: "Hold the publisher until the reader catches up. For payments and jobs.",
  latest: "Skip to the newest value of each key. For positions and prices, as on this map.",
  disconnect: "Cut the reader off, and let it resume from the log. For chat and notifications.",
};

const toggle = el("input", { id: "break", type: "checkbox", role: "switch" });
toggle.checked = (await request(UPSTREAM)).broken;
toggle.onchange = () => {
  const broken = toggle.checked;
  request(UPSTREAM, { method: "PUT", body: JSON.stringify({ broken }) }).catch(
    () => (toggle.checked = !broken),
  );
};

const policies = Object.entries(POLICIES).map(([policy, text]) =>
  el("p", {}, el("span", { class: "policy", "data-policy": policy }, policy), text),
);
const guide = el(
  "aside",
  { id: "guide", "aria-label": "About this demo" },
  el("h2", {}, "A fleet from a polled API"),
  el(
    "p",
    {},
    "The gateway polls a simulated bus operator once a second, and sends this page only what changed.",
  ),
  el("label", {}, toggle, "Break the upstream"),
  el("h2", {}, "When a reader is slow"),
  el("p", {}, "Each topic chooses what gives way."),
  ...policies,
  el("a", { class: "button primary", href: new URL("demo/slow-reader", root).href }, "Compare the policies"),
);

const styles = el("link", { rel: "stylesheet", href: new URL("guide.css", import.meta.url).href });
styles.onload = () => find("#content").append(guide);
document.head.append(styles);
