/** Delays that double with each failure, jittered so that clients do not return together. */
export class Backoff {
  #failures = 0;
  #first;
  #longest;

  /** @param {import("./types.js").ConnectOptions} options */
  constructor({ retryDelay = 1000, maxRetryDelay = 15_000 }) {
    this.#first = retryDelay;
    this.#longest = maxRetryDelay;
  }

  /** Returns the next delay in milliseconds: a quarter to all of the current ceiling. */
  next() {
    const ceiling = Math.min(this.#longest, this.#first * 2 ** this.#failures++);
    return ceiling * (0.25 + 0.75 * Math.random());
  }

  reset() {
    this.#failures = 0;
  }
}
