import { el, setChildren } from "./dom.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => string | Node} cell A node that equals the one shown is discarded, so
 *   its listeners may depend on nothing but the row's key.
 * @property {string} [class]
 */

/**
 * Brings a table up to date in place, so that focus, selection and a click in progress survive.
 *
 * @template Row
 * @param {HTMLTableElement} table
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf
 */
export function renderTable(table, columns, rows, keyOf) {
  const titles = columns.map((column) => el("th", { class: column.class ?? "" }, column.title));
  const titled = rows.length > 0 && columns.some((column) => column.title);
  setChildren(table.createTHead(), titled ? [el("tr", {}, ...titles)] : []);

  const body = table.tBodies[0] ?? table.createTBody();
  const keys = new Set(rows.map(keyOf));
  /** @type {Map<string, HTMLTableRowElement>} */
  const shown = new Map();
  for (const tr of [...body.rows]) {
    const key = tr.dataset.key ?? "";
    if (keys.has(key)) shown.set(key, tr);
    else tr.remove();
  }
  let next = body.firstChild;
  for (const row of rows) {
    const tr = shown.get(keyOf(row)) ?? el("tr", { "data-key": keyOf(row) });
    if (tr === next) next = tr.nextSibling;
    else body.insertBefore(tr, next);
    renderRow(tr, columns, row);
  }
}

/**
 * @template Row
 * @param {HTMLTableRowElement} tr
 * @param {Column<Row>[]} columns
 * @param {Row} row
 */
function renderRow(tr, columns, row) {
  while (tr.cells.length > columns.length) tr.deleteCell(-1);
  columns.forEach((column, i) => {
    const td = tr.cells[i] ?? tr.insertCell();
    const content = column.cell(row);
    td.className = column.class ?? "";
    if (td.dataset.title !== column.title) td.dataset.title = column.title;
    setChildren(td, [typeof content === "string" ? new Text(content) : content]);
  });
}
