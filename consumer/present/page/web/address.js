// SPDX-License-Identifier: MIT
// The page's state, which is what its address has after the #. Each part shows itself from that,
// and changes only that. So Reload, Back and another browser all come to the same.
"use strict";

const WRITING_DELAY = 200;  // milliseconds; browsers refuse an address that changes too often
const GESTURE_BREAK = 1000;

const address = {
  values: new URLSearchParams(location.hash.slice(1)),
  /** @type {(() => void)[]} */
  listeners: [],
  timer: 0,
  lastNudge: -Infinity,

  /**
   * @param {string} name
   * @returns {string} empty if it is not set
   */
  get(name) {
    return this.values.get(name) || "";
  },

  /**
   * A step that Back undoes. An empty value removes its name.
   * @param {Record<string, string>} changes
   */
  go(changes) {
    this.flush();
    this.lastNudge = -Infinity;
    if (this.take(changes))
      history.pushState(null, "", this.text());
  },

  /**
   * A part of a gesture, such as zooming or typing, all of which is one step.
   * @param {Record<string, string>} changes
   */
  nudge(changes) {
    const now = performance.now();

    if (now - this.lastNudge > GESTURE_BREAK) {
      const before = this.text();

      this.go(changes);
      if (this.text() === before)
        return;
    } else {
      this.amend(changes);
    }
    this.lastNudge = now;
  },

  /**
   * No step at all.
   * @param {Record<string, string>} changes
   */
  amend(changes) {
    if (this.take(changes) && !this.timer)
      this.timer = setTimeout(() => this.flush(), WRITING_DELAY);
  },

  /**
   * @param {Record<string, string>} changes
   * @returns {boolean} whether anything has changed
   */
  take(changes) {
    const differing = Object.entries(changes).filter(([name, value]) => this.get(name) !== value);

    for (const [name, value] of differing)
      value ? this.values.set(name, value) : this.values.delete(name);
    if (differing.length)
      this.tell();
    return differing.length > 0;
  },

  tell() {
    for (const listener of this.listeners)
      listener();
  },

  /** @returns {string} */
  text() {
    return `#${String(this.values).replaceAll("%2F", "/").replaceAll("%40", "@")}`;
  },

  flush() {
    if (this.timer)
      history.replaceState(null, "", this.text());
    clearTimeout(this.timer);
    this.timer = 0;
  },

  /** After Back, or an edit of the address. */
  reread() {
    clearTimeout(this.timer);
    this.timer = 0;
    this.lastNudge = -Infinity;
    this.values = new URLSearchParams(location.hash.slice(1));
    this.tell();
  },

  /** @returns {Stretch} The measured times, which the tables and the flame graph are about. */
  get range() {
    return readStretch(this.get("range"));
  },
};

addEventListener("popstate", () => address.reread());
