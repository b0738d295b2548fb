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
 * @param {boolean} [still] Adds, moves and removes no row. One that has gone is only marked.
 */
export function renderTable(table, columns, rows, keyOf, still = false) {
  const body = table.tBodies[0] ?? table.createTBody();
  const wanted = new Map(rows.map((row) => [keyOf(row), row]));
  /** @type {Map<string, HTMLTableRowElement>} */
  const shown = new Map();
  for (const tr of [...body.rows]) {
    const key = tr.dataset.key ?? "";
    if (still || wanted.has(key)) shown.set(key, tr);
    else tr.remove();
    tr.classList.toggle("gone", !wanted.has(key));
  }
  let next = body.firstChild;
  for (const [key, row] of wanted) {
    if (still && !shown.has(key)) continue;
    const tr = shown.get(key) ?? el("tr", { "data-key": key });
    if (tr === next) next = tr.nextSibling;
    else if (!still) body.insertBefore(tr, next);
    renderRow(tr, columns, row);
  }

  const titles = columns.map((column) => el("th", { class: column.class ?? "" }, column.title));
  const titled = body.rows.length > 0 && columns.some((column) => column.title);
  setChildren(table.createTHead(), titled ? [el("tr", {}, ...titles)] : []);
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
