// SPDX-License-Identifier: MIT
// What the other scripts share. A trace's text only ever becomes a text node, or is drawn.
"use strict";

const WHOLE_NUMBERS = new Intl.NumberFormat("en-US");  // far faster than toLocaleString()
const TEXT_ROOM = 26;                                  // the fewest pixels that are worth a text

/**
 * @param {string} selector
 * @returns {HTMLElement}
 */
const $ = selector => document.querySelector(selector);

/**
 * @param {string} selector
 * @returns {HTMLCanvasElement}
 */
const canvasAt = selector => document.querySelector(selector);

/**
 * Sets a search box, unless it has that text, which would move its caret.
 * @param {string} selector
 * @param {string} text
 * @returns {string} what to look for, in lower case
 */
function showSearch(selector, text) {
  const box = /** @type {HTMLInputElement} */ ($(selector));

  if (box.value !== text)
    box.value = text;
  return text.trim().toLowerCase();
}

/**
 * @param {string} selector of a search box or a menu
 * @param {(text: string) => void} action
 */
function onInput(selector, action) {
  const box = /** @type {HTMLInputElement} */ ($(selector));

  box.addEventListener("input", () => action(box.value));
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 * @returns {number}
 */
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string | null)} children null ones are skipped
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);

  made.append(...children.filter(child => child !== null));
  return made;
}

/**
 * Spells out controls and the marks that reorder text, as `rubato print` does.
 * @param {string} text
 * @returns {string}
 */
function visible(text) {
  return text.replace(/[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g, found => {
    const code = found.charCodeAt(0).toString(16).padStart(2, "0");

    return {"\n": "\\n", "\t": "\\t"}[found] || (code.length > 2 ? "\\u" : "\\x") + code;
  });
}

/**
 * @param {number} number
 * @returns {string}
 */
const count = number => WHOLE_NUMBERS.format(number);

/**
 * @param {number} number
 * @param {string} noun
 * @returns {string}
 */
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/**
 * @param {number} level
 * @returns {string}
 */
const figure = level => level.toLocaleString("en-US", {maximumSignificantDigits: 15});

/**
 * @param {number} share
 * @returns {string}
 */
const percent = share => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;

/**
 * @param {number} khz
 * @returns {string}
 */
const frequency = khz =>
    (khz < 1e6 ? `${Math.round(khz / 1e3)} MHz` : `${+ (khz / 1e6).toFixed(2)} GHz`);

/**
 * @param {number} ns
 * @returns {string}
 */
function duration(ns) {
  const units = Object.entries({s: 1e9, ms: 1e6, us: 1e3});
  const [unit, size] = units.find(([, least]) => ns >= 0.9995 * least) || ["ns", 1];

  return `${ns >= 1e12 ? Math.round(ns / size) : +(ns / size).toPrecision(3)} ${unit}`;
}

/**
 * To the nanosecond, and with its bound.
 * @param {number} ns
 * @param {number} error Infinity if there is none
 * @returns {string}
 */
const exactly = (ns, error) => `${count(ns)} ns${
    error === Infinity ? ", with no known error bound" : ` ± ${count(error)} ns`}`;

/**
 * Seconds since boot, as `rubato print` shows them. Times here count from moment.origin.
 * @param {number} time
 * @param {number} [digits]
 * @returns {string}
 */
function moment(time, digits = 9) {
  const whole = Math.floor(Math.round(time) / 1e9);
  const fraction = String(Math.round(time) - whole * 1e9).padStart(9, "0");

  return `${moment.origin + whole}${digits ? "." : ""}${fraction.slice(0, digits)}`;
}

moment.origin = 0;

/**
 * The reverse of moment().
 * @param {string} text
 * @returns {number} NaN if it is no time
 */
function readMoment(text) {
  const [, whole, fraction = ""] = /^(\d{1,11})(?:\.(\d{1,9}))?$/.exec(text) || [];

  return (Number(whole) - moment.origin) * 1e9 + Number(fraction.padEnd(9, "0"));
}

/**
 * @param {Stretch} times
 * @returns {string}
 */
const spellStretch = times => times.map(time => moment(time)).join("-");

/**
 * @param {string} text
 * @returns {Stretch} or null
 */
function readStretch(text) {
  const [start, end] = text.split("-").map(readMoment);

  return start <= end ? [start, end] : null;
}

/**
 * @param {Stretch} times
 * @returns {string}
 */
const windowOptions = ([start, end]) => `--since ${moment(start)} --until ${moment(end)}`;

/**
 * @param {string} text
 * @param {() => void} onclick
 * @returns {HTMLButtonElement}
 */
const button = (text, onclick) => element("button", {type: "button", onclick}, text);

/**
 * Returns a function that gives each number of a packed list (see answer/data.h), and then undefined.
 * @param {string} text
 * @returns {() => number}
 */
function unpack(text) {
  let at = 0;

  return () => {
    for (let number = 0, scale = 1; at < text.length; scale *= 32) {
      const digit = unpack.digits[text.charCodeAt(at++)];

      number += (digit & 31) * scale;
      if (digit < 32)
        return number;
    }
    return undefined;
  };
}

unpack.digits = new Uint8Array(128);
[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"].forEach((digit, value) => {
  unpack.digits[digit.charCodeAt(0)] = value;
});

/**
 * From 0 to 1, and always the same for one name.
 * @param {string} name
 * @returns {number}
 */
function hue(name) {
  let hash = 0;

  for (let i = 0; i < name.length; i++)
    hash = Math.imul(hash ^ hash >>> 15 ^ name.charCodeAt(i), 0x9e3779b1);
  return (hash >>> 0) / 2 ** 32;
}

// The style sheet's variables, for the canvases.
const theme = {
  values: new Map(),

  /**
   * @param {string} name
   * @returns {string}
   */
  get(name) {
    if (!this.values.has(name))
      this.values.set(
          name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim());
    return this.values.get(name);
  },

  /** @param {string} name */
  choose(name) {
    document.documentElement.dataset.theme = name;
    this.values.clear();
  },

  /**
   * @param {number} size
   * @param {string} [weight]
   * @returns {string}
   */
  font(size, weight = "") {
    return `${weight} ${size}px ${this.get("sans")}`;
  },
};

/**
 * Clears a canvas, and returns its context, which measures in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @returns {CanvasRenderingContext2D}
 */
function surface(canvas) {
  const context = canvas.getContext("2d");
  const scale = Math.min(window.devicePixelRatio, 3);

  canvas.width = Math.round(canvas.clientWidth * scale);
  canvas.height = Math.round(canvas.clientHeight * scale);
  context.scale(scale, scale);
  context.textBaseline = "middle";
  context.font = theme.font(11);
  return context;
}

/**
 * Draws as much of the text as fits.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} room
 */
function fitText(context, text, x, y, room) {
  const full = context.measureText(text).width;
  let length = Math.floor(text.length * room / full);

  if (full > room) {
    while (length > 3 && context.measureText(`${text.slice(0, length)}…`).width > room)
      length--;
    text = length > 3 ? `${text.slice(0, length)}…` : "";
  }
  context.fillText(text, x, y);
}

/**
 * What something is, and more about it.
 * @param {Statement} about
 * @returns {(Node | string)[]}
 */
const statement = ([what, more]) => [element("b", {}, what), " ", element("span", {}, more)];

/**
 * Shows a statement beside the pointer, or with none hides it.
 * @param {MouseEvent} event
 * @param {Statement} about
 */
function tip(event, about) {
  const box = $("#tip");

  box.hidden = !about;
  if (!about)
    return;
  box.replaceChildren(...statement(about));
  box.style.left = "0";
  box.style.left = `${clamp(event.clientX + 14, 0, innerWidth - box.offsetWidth - 20)}px`;
  box.style.top = `${
      event.clientY +
      (event.clientY + box.offsetHeight + 24 > innerHeight ? -box.offsetHeight - 10 : 18)}px`;
}

/**
 * @param {() => void} action
 * @returns {() => void}
 */
function oncePerFrame(action) {
  let asked = false;

  return () => {
    if (!asked)
      requestAnimationFrame(() => {
        asked = false;
        action();
      });
    asked = true;
  };
}
