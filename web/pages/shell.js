// What every page has: the masthead, the banner and signing in.

import { credential, request, root, useCredential } from "./api.js";
import { el, find, setChildren } from "./dom.js";

/** @typedef {{tiles: string, tiles_credit: string, demo: boolean}} Settings */

/**
 * Draws the masthead and returns the gateway's settings for its pages.
 *
 * @param {string} current The page's name in the navigation.
 */
export async function startPage(current) {
  /** @type {Settings} */
  const settings = await request("settings.json");
  const pages = { Map: "", ...(settings.demo && { "Slow reader": "demo/slow-reader" }), Console: "console" };
  const links = Object.entries(pages).map(([name, path]) =>
    el("a", { href: new URL(path, root).href, ...(name === current && { "aria-current": "page" }) }, name),
  );
  const logo = el("img", { src: new URL("pages/icon.svg", root).href, alt: "", width: "24", height: "24" });
  find("#masthead").append(
    el("div", { class: "brand" }, logo, el("span", {}, "Spillway")),
    el("nav", {}, ...links),
  );
  if (credential) find("#masthead").append(button("Sign out", "quiet", () => useCredential()));
  return settings;
}

/**
 * @param {string} label
 * @param {string} kind
 * @param {() => void} action
 */
export function button(label, kind, action) {
  const element = el("button", { type: "button", class: kind }, label);
  element.onclick = action;
  return element;
}

/**
 * Raises the banner, or lowers it when there is no trouble.
 *
 * @param {{title: string, detail: string}} [trouble]
 */
export function showBanner(trouble) {
  const banner = find("#banner");
  banner.hidden = !trouble;
  setChildren(banner, trouble ? [el("strong", {}, trouble.title), new Text(` ${trouble.detail}`)] : []);
}

/**
 * Asks for a credential, and starts the page again with it.
 *
 * @param {string} label What would do, such as "API key".
 * @param {string} reason
 */
export function askToSignIn(label, reason) {
  document.querySelector("dialog")?.remove();
  // The field has no name, so no kind of submission can put it in a URL.
  const field = el("input", {
    id: "credential",
    type: "password",
    required: "",
    autocomplete: "off",
    pattern: String.raw`\s*[ -~]+\s*`,
    title: "Letters, digits and ASCII punctuation",
  });
  const form = el(
    "form",
    {},
    el("h2", {}, "Sign in"),
    el("p", { class: "muted" }, reason),
    el("label", { for: "credential" }, label),
    field,
    el("button", { class: "primary" }, "Continue"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    useCredential(field.value.trim().replace(/^Bearer\s+/i, ""));
  };
  const dialog = document.body.appendChild(el("dialog", { class: "card" }, form));
  dialog.showModal();
  return dialog;
}
