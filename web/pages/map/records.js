// Records as text: the panel of the selected one, and the table of those with no position.

import { now } from "../api.js";
import { find, setText } from "../dom.js";
import { formatAge, formatValue, plural } from "../format.js";
import { button } from "../shell.js";
import { renderTable } from "../table.js";

/** @import { LiveMap } from "../../client.js" */

const PAGE_ROWS = 100;
const MOST_COLUMNS = 24;
const MOST_FIELDS = 500;
const DEEPEST_FIELD = 3;

export const byKey = new Intl.Collator("en", { numeric: true }).compare;

/** @param {string} key */
export const keyLabel = (key) => key || "(no key)";

/**
 * Lists a record's values by dotted path.
 *
 * @param {unknown} value
 * @param {string[]} path
 * @returns {[path: string, text: string][]}
 */
function fields(value, path = []) {
  const opens = typeof value === "object" && value !== null && !(path.length > 0 && Array.isArray(value));
  const members = opens && path.length < DEEPEST_FIELD ? Object.entries(value).slice(0, MOST_FIELDS) : [];
  if (members.length === 0) return [[path.length > 0 ? path.join(".") : "value", formatValue(value)]];
  return members.flatMap(([name, member]) => fields(member, [...path, name]));
}

/**
 * @param {LiveMap} records
 * @param {string | undefined} key
 */
export function renderPanel(records, key) {
  find("#record").hidden = key === undefined;
  if (key === undefined) return;
  const updatedAt = records.updatedAt(key);
  setText(find("#record-key"), keyLabel(key));
  setText(
    find("#record-age"),
    updatedAt ? `Updated ${formatAge(now() - updatedAt)} ago` : "No longer in the topic",
  );
  const rows = [...(updatedAt ? fields(records.get(key)) : []).entries()];
  renderTable(
    find("#record-fields", HTMLTableElement),
    [
      { title: "", class: "muted", cell: ([, [path]]) => path },
      { title: "", cell: ([, [, text]]) => text },
    ],
    rows,
    ([index]) => String(index),
  );
}

/** The records that the map cannot show. With nothing on the map, the table takes its place. */
export class UnplacedTable {
  #records;
  #onSelect;
  #drawer = find("#unplaced", HTMLDetailsElement);
  /** @type {Set<string>} */
  #keys = new Set();
  /** @type {string[] | undefined} */
  #sorted;
  #limit = PAGE_ROWS;
  #alone = false;

  /**
   * @param {LiveMap} records
   * @param {(key: string) => void} onSelect
   */
  constructor(records, onSelect) {
    this.#records = records;
    this.#onSelect = onSelect;
    find("#more").onclick = () => (this.#limit += PAGE_ROWS);
  }

  /**
   * @param {string} key
   * @param {boolean} listed
   */
  list(key, listed) {
    if (listed === this.#keys.has(key)) return;
    if (listed) this.#keys.add(key);
    else this.#keys.delete(key);
    this.#sorted = undefined;
  }

  /** @param {Set<string> | undefined} matches */
  render(matches) {
    const { size } = this.#keys;
    const alone = size > 0 && size === this.#records.size;
    if (alone !== this.#alone) this.#drawer.open = this.#alone = alone;
    find("#stage").hidden = alone;
    this.#drawer.hidden = size === 0;
    setText(find("#unplaced-title"), `${plural(size, "record")} without a position`);
    if (!this.#drawer.open) return;

    this.#sorted ??= [...this.#keys].sort(byKey);
    const keys = matches ? this.#sorted.filter((key) => matches.has(key)) : this.#sorted;
    find("#more").hidden = keys.length <= this.#limit;
    this.#renderRows(keys.slice(0, this.#limit));
  }

  /** @param {string[]} keys */
  #renderRows(keys) {
    const rows = keys.map((key) => ({ key, values: new Map(fields(this.#records.get(key))) }));
    const paths = [...new Set(rows.flatMap((row) => [...row.values.keys()]))].slice(0, MOST_COLUMNS);
    /** @type {import("../table.js").Column<(typeof rows)[number]>[]} */
    const columns = [
      { title: "Key", cell: ({ key }) => button(keyLabel(key), "key", () => this.#onSelect(key)) },
      {
        title: "Age",
        class: "muted age",
        cell: ({ key }) => formatAge(now() - (this.#records.updatedAt(key) ?? 0)),
      },
    ];
    for (const path of paths) {
      /** @param {(typeof rows)[number]} row */
      const cell = ({ values }) => values.get(path) ?? "";
      if (rows.every((row) => cell(row) === row.key)) continue;
      const numeric = rows.every((row) => Number.isFinite(Number(cell(row))));
      columns.push({ title: path, class: numeric ? "number" : "", cell });
    }
    renderTable(find("#records", HTMLTableElement), columns, rows, (row) => row.key);
  }
}
