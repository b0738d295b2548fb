import { el, find, setChildren } from "../dom.js";
import { formatCount } from "../format.js";
import { button } from "../shell.js";
import { byKey, keyLabel } from "./records.js";

const LISTED = 6;

/** Search by any part of a key, in any case. Enter picks the best match. */
export class Search {
  /** @type {Set<string> | undefined} Undefined while the field is empty. */
  matches;

  #field = find("#search", HTMLInputElement);
  #list = find("#matches");
  #records;
  #onPick;
  /** @type {string[]} */
  #best = [];

  /**
   * @param {Map<string, unknown>} records
   * @param {{onInput(): void, onPick(key: string): void}} handlers
   */
  constructor(records, { onInput, onPick }) {
    this.#records = records;
    this.#onPick = onPick;
    this.#field.oninput = () => {
      this.update();
      onInput();
    };
    find("#search-form").onsubmit = (event) => {
      event.preventDefault();
      if (this.#best.length > 0) this.#pick(this.#best[0]);
    };
    // Safari gives a clicked button no focus, which would close the list before the click lands.
    this.#list.onmousedown = (event) => event.preventDefault();
  }

  /** Searches again, as is needed when the query or the set of keys has changed. */
  update() {
    const query = this.#field.value.trim().toLowerCase();
    this.#list.hidden = !query;
    const found = query ? [...this.#records.keys()].filter((key) => key.toLowerCase().includes(query)) : [];
    this.matches = query ? new Set(found) : undefined;
    // Shortest first, which puts an exact match on top.
    this.#best = found.sort((a, b) => a.length - b.length || byKey(a, b)).slice(0, LISTED);
    const rest = found.length - this.#best.length;
    const note = found.length === 0 ? "No key matches" : rest > 0 ? `and ${formatCount(rest)} more` : "";
    setChildren(this.#list, [
      ...this.#best.map((key) => button(keyLabel(key), "key", () => this.#pick(key))),
      ...(note ? [el("p", { class: "muted" }, note)] : []),
    ]);
  }

  /** @param {string} key */
  #pick(key) {
    this.#field.value = "";
    this.update();
    this.#onPick(key);
  }
}
