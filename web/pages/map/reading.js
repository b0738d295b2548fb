/** @import { LiveMap, View } from "../../client.js" */

/** A subscription that exists only while there is a view to read, and changes in place with it. */
export class Reading {
  /** @type {LiveMap | undefined} */
  records;
  /** @type {unknown} Why the gateway refused the newest view. */
  refusal;

  #subscribe;
  /** @type {string | undefined} */
  #asked;
  #changesOut = 0;

  /** @param {(view: View) => LiveMap} subscribe */
  constructor(subscribe) {
    this.#subscribe = subscribe;
  }

  /** Whether `records` holds all of the newest view. */
  get loaded() {
    return this.records?.status.state === "live" && this.#changesOut === 0;
  }

  /** @param {View | undefined} view */
  read(view) {
    const asked = JSON.stringify(view);
    if (asked === this.#asked) return;
    this.#asked = asked;
    this.refusal = undefined;
    if (!view) {
      this.records?.close();
      this.records = undefined;
    } else if (this.records) {
      this.#changesOut++;
      this.records
        .setView(view)
        .catch((error) => asked === this.#asked && (this.refusal = error))
        .finally(() => this.#changesOut--);
    } else {
      this.records = this.#subscribe(view);
      this.records.closed.catch(() => {}); // its status has the error
    }
  }
}
