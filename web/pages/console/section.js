// What the console's tables share.

import { request } from "../api.js";
import { find, setText } from "../dom.js";
import { explain } from "../explain.js";
import { button } from "../shell.js";
import { renderTable } from "../table.js";

/** A touch screen leaves :hover on whatever was tapped last. */
const hasPointer = matchMedia("(hover: hover)");

/**
 * Brings a section up to date. While the pointer is on a row that has a button, the rows of that
 * section and of those above it stay as they are, so that a click lands where it was aimed.
 *
 * @template Row
 * @param {string} id
 * @param {string} caption
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf
 * @param {import("../table.js").Column<Row>[]} columns
 */
export function renderSection(id, caption, rows, keyOf, columns) {
  const aimedAt = hasPointer.matches && document.querySelector("main:not(.read-only) tr:hover > .action");
  const section = find(`#${id}`);
  const still = Boolean(
    aimedAt && section.compareDocumentPosition(aimedAt) & Node.DOCUMENT_POSITION_FOLLOWING,
  );
  setText(find("header p", HTMLElement, section), caption + (still ? " · rows held while you point" : ""));
  renderTable(find("table", HTMLTableElement, section), columns, rows, keyOf, still);
}

/**
 * Replaces a section's rows with the reason why they are not known.
 *
 * @param {string} id
 * @param {unknown} error
 */
export function renderFailure(id, error) {
  find(`#${id}`).hidden = false;
  setText(find(`#${id} header p`), `Cannot be listed. ${explain(error)}`);
  renderTable(find(`#${id} table`, HTMLTableElement), [], [], String);
}

/**
 * A button that deletes something once the operator has confirmed which.
 *
 * @param {string} label
 * @param {string} question
 * @param {string} path
 */
export function deleteButton(label, question, path) {
  const element = button(label, "danger", () => {
    if (!confirm(question)) return;
    request(path, { method: "DELETE" }).then(
      () => element.closest("tr")?.remove(),
      (error) => alert(explain(error)),
    );
  });
  element.title = question;
  return element;
}
