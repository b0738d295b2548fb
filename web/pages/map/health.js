// Saying how far the page can be trusted.

import { now } from "../api.js";
import { find, setText } from "../dom.js";
import { formatAge, formatCount } from "../format.js";
import { showBanner } from "../shell.js";

/** @import { ConnectionStatus, LiveMap, TopicStatus } from "../../client.js" */

/**
 * @param {ConnectionStatus} connection
 * @param {TopicStatus} topic
 * @returns {{label: string, tone: string, trouble?: {title: string, detail: string}}}
 */
function diagnose(connection, topic) {
  /** @type {(label: string, title: string, detail?: string) => ReturnType<typeof diagnose>} */
  const bad = (label, title, detail = "") => ({ label, tone: "bad", trouble: { title, detail } });
  /** @param {string} state */
  const messages = (state) =>
    topic.notices
      .filter((notice) => notice.state === state)
      .map((notice) => [notice.feed, notice.message].filter(Boolean).join(": "))
      .join("; ");

  if (topic.state === "closed")
    return bad("Stopped", "This page has stopped updating.", topic.error?.message);
  if (connection.state === "reconnecting") {
    return bad(
      "Offline",
      "Not live: the connection is down.",
      `Reconnecting (${connection.error?.message}).`,
    );
  }
  if (topic.error)
    return bad("Waiting", "Not live: the gateway cannot serve this topic yet.", topic.error.message);
  if (topic.store === "unavailable") {
    return bad("No store", "Not live: the gateway has lost its store.", messages("unavailable"));
  }
  if (topic.feed === "silent") return bad("Feed silent", "Not live: the feed is silent.", messages("silent"));
  if (topic.state === "connecting") return { label: "Connecting", tone: "" };
  if (topic.state === "syncing") return { label: "Loading", tone: "" };
  return topic.feed === "starting" ? { label: "Feed starting", tone: "" } : { label: "Live", tone: "good" };
}

/**
 * Updates the readings and the banner, and greys out data that is not live.
 *
 * @param {ConnectionStatus} connection
 * @param {LiveMap} records
 */
export function renderHealth(connection, records) {
  const { label, tone, trouble } = diagnose(connection, records.status);
  setText(find("#state"), label);
  find("#state").dataset.tone = tone;
  setText(find("#count"), formatCount(records.size));
  setText(find("#age"), records.newest ? formatAge(now() - records.newest) : "–");
  setText(find("#skipped"), formatCount(records.skipped));
  find("#content").classList.toggle("stale", Boolean(trouble));
  showBanner(trouble);
}
