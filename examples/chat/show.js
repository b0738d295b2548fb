// Draws the chat. What users send reaches the page only as text.

/** @import { Gap, Page, TopicEvent, TopicStatus } from "spillway-client" */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

export const earlier = byId("earlier");
export const composer = byId("composer");
export const text = /** @type {HTMLInputElement} */ (byId("text"));

/**
 * @param {string} tag
 * @param {object} properties
 * @param {(Node | string)[]} children
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {string} user */
function avatar(user) {
  const hue = (user.charCodeAt(0) * 137 + user.length * 40) % 360;
  return element("span", { className: "avatar", ariaHidden: "true", style: `--hue: ${hue}` }, user.charAt(0));
}

const clock = new Intl.DateTimeFormat(undefined, { weekday: "short", hour: "numeric", minute: "2-digit" });

/**
 * `from` is the gateway's word. `data` is the sender's, and may be anything.
 * @param {TopicEvent} event
 */
function message({ from = "", ts, data }) {
  const heading = element("div", {}, element("b", {}, from), element("time", {}, clock.format(ts)));
  const words = typeof data?.text === "string" ? data.text : "(not a text)";
  return element("li", {}, avatar(from), heading, element("p", {}, words));
}

/** @param {"login" | "chat" | "removed"} name */
export function screen(name) {
  for (const id of ["login", "chat", "removed"]) byId(id).hidden = id !== name;
}

/**
 * Shows an empty room, and returns the ways to fill its list of messages.
 * @param {string} name
 */
export function room(name) {
  const list = element("ol", { id: "messages", ariaLabel: "Messages" });
  byId("messages").replaceWith(list);
  for (const id of ["online", "typing", "problem"]) byId(id).replaceChildren();
  for (const link of document.links) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  byId("room").textContent = `# ${name}`;
  text.placeholder = `Message #${name}`;
  earlier.hidden = true;
  return {
    /** @param {TopicEvent} event */
    append(event) {
      if (!list.firstChild) earlier.hidden = event.seq === 1;
      list.append(message(event));
    },
    /** @param {Page} page */
    prepend({ events, more }) {
      list.prepend(...events.map(message));
      if (list.isConnected) earlier.hidden = !more;
    },
    /**
     * What is shown no longer leads up to what follows, so it goes.
     * @param {Gap} gap
     */
    gap({ reason }) {
      list.replaceChildren();
      earlier.hidden = true;
      problem(
        new Error(reason === "reset" ? "The room has been cleared." : "Some messages are no longer kept."),
      );
    },
  };
}

/** @param {TopicStatus} status */
export function status({ state, error }) {
  byId("state").textContent = byId("state").className = state;
  if (error) problem(error);
}

/** @param {Error} error */
export function problem(error) {
  byId("problem").textContent = error.message;
}

export function sending() {
  text.value = byId("problem").textContent = "";
  byId("scroller").scrollTop = 0; // the list grows upwards, so this is its end
}

/**
 * @param {Map<string, {connections: number, info?: {moderator?: boolean}}>} users
 * @param {string} me
 * @param {(user: string) => void} remove
 */
export function online(users, me, remove) {
  const mayRemove = users.get(me)?.info?.moderator;
  const rows = [...users]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([user, { connections, info }]) => {
      const notes = [
        user === me && "you",
        info?.moderator && "moderator",
        connections > 1 && `${connections} tabs`,
      ];
      const about = element("small", {}, notes.filter(Boolean).join(" · "));
      const row = element("li", {}, avatar(user), element("div", {}, element("b", {}, user), about));
      const button = { className: "quiet", ariaLabel: `Remove ${user}`, onclick: () => remove(user) };
      if (mayRemove && user !== me) row.append(element("button", button, "Remove"));
      return row;
    });
  byId("online").replaceChildren(...rows);
}

/**
 * @param {string[]} users
 * @param {string} me
 */
export function typing(users, me) {
  const others = users.filter((user) => user !== me);
  const who = others.length > 3 ? "Several people" : new Intl.ListFormat("en").format(others);
  byId("typing").textContent = who && `${who} ${others.length > 1 ? "are" : "is"} typing…`;
}
