// SPDX-License-Identifier: MIT
// How each kind of lane is drawn and described. The kinds are those of gather/timeline.h.
"use strict";

/**
 * Tasks and spans keep away from the yellows and reds, which mean waiting.
 * @param {Label} label
 * @returns {string}
 */
const tint = label => `hsl(${Math.round(95 + 225 * label.hue)} ${theme.get("slice-tone")})`;

/**
 * @param {string} verb
 * @returns {(label: Label) => string}
 */
const waitingBehind = verb => ({text}) => `Waiting for a CPU${text && `, ${verb} by ${text}`}`;

/** @type {Record<string, Style>} */
const STYLES = {
  tasks: {shape: "slices", noun: "run", colour: tint, brief: ({name}) => name, dims: true},
  irqs: {shape: "slices", noun: "IRQ", colour: "irq", ink: "panel"},
  softirqs: {shape: "slices", noun: "softirq", colour: "softirq"},
  lost: {shape: "gap", noun: "gap", colour: "lost"},
  khz: {shape: "curve", noun: "step", colour: "curve", level: frequency},
  limit:
      {shape: "limit", noun: "limit", colour: "quiet", level: khz => `Limit of ${frequency(khz)}`},
  events: {shape: "points", noun: "event", colour: "thumb"},
  running: {
    shape: "slices",
    noun: "run",
    colour: "running",
    brief: ({text}) => text,
    text: ({text}) => `Running on ${text}`
  },
  woken: {shape: "slices", noun: "wait", colour: "runnable", text: waitingBehind("woken")},
  preempted: {shape: "slices", noun: "wait", colour: "runnable", text: waitingBehind("preempted")},
  blocked: {shape: "slices", noun: "wait", colour: "blocked", text: ({text}) => `Blocked${text}`},
  asleep: {
    shape: "slices",
    noun: "sleep",
    colour: "asleep",
    ink: "quiet",
    brief: () => "",
    text: ({text}) => `Asleep${text}`,
  },
  stacks: {shape: "slices", noun: "stack", colour: "quiet"},
  calls: {
    shape: "slices",
    noun: "call",
    colour: ({text}) => theme.get(/ → E\w+$/.test(text) ? "failed" : "call"),
  },
  spans: {shape: "slices", noun: "span", colour: tint},
  sections: {shape: "slices", noun: "span", colour: tint},
  functions: {shape: "slices", noun: "call", colour: tint},
  marks: {shape: "points", noun: "mark", colour: "accent"},
  marked: {shape: "slices", noun: "span", colour: tint},
  messages: {shape: "points", noun: "message", colour: "quiet"},
  paused: {shape: "gap", noun: "pause", colour: "quiet", text: () => "The trace was paused"},
  suspended: {shape: "gap", noun: "suspend", colour: "quiet", text: () => "Suspended"},
  requests: {shape: "slices", noun: "request", colour: "call"},
  counter: {
    shape: "curve",
    noun: "value",
    colour: "curve",
    level: (level, {unit}) => `${figure(level)}${unit ? ` ${visible(unit)}` : ""}`,
  },
  frames: {shape: "slices", noun: "frame", colour: "running"},
  late: {shape: "slices", noun: "late frame", colour: "blocked", text: ({text}) => `Late: ${text}`},
  jobs:
      {shape: "slices", noun: "job", colour: tint, text: ({text}) => `Job${text && ` of ${text}`}`},
};

const WAITS = ["woken", "preempted", "blocked", "asleep"];

/**
 * The rows of a track, in order. One is left out if the track has none of its kinds of lane, and
 * comes once for each depth.
 * @type {{part: string, name?: string, height: number, kinds: string[]}[]}
 */
const PARTS = [
  {part: "runs", height: 24, kinds: ["tasks", "lost"]},
  {part: "states", height: 20, kinds: ["running", ...WAITS]},
  {part: "frames", height: 20, kinds: ["frames", "late"]},
  {part: "marks", name: "marks", height: 18, kinds: ["marks"]},
  {part: "marked", name: "stretches", height: 18, kinds: ["marked"]},
  {part: "spans", name: "spans", height: 16, kinds: ["spans"]},
  {part: "sections", name: "atrace", height: 16, kinds: ["sections"]},
  {part: "calls", name: "syscalls", height: 16, kinds: ["calls"]},
  {part: "functions", name: "functions", height: 14, kinds: ["functions"]},
  {part: "interrupts", name: "interrupts", height: 14, kinds: ["softirqs", "irqs"]},
  {part: "events", name: "events", height: 14, kinds: ["events"]},
  {part: "frequency", name: "frequency", height: 30, kinds: ["limit", "khz"]},
  {part: "messages", height: 20, kinds: ["messages"]},
  {part: "requests", height: 18, kinds: ["requests"]},
  {part: "jobs", height: 18, kinds: ["jobs"]},
  {part: "counter", height: 36, kinds: ["counter"]},
];

/**
 * @param {Style} style
 * @param {Label} [label]
 * @returns {string}
 */
const colourOf = ({colour}, label) =>
    (typeof colour === "string" ? theme.get(colour) : colour(label));

/**
 * @param {Style} style
 * @param {Label} label
 * @returns {string}
 */
const textOf = (style, label) => (style.text ? style.text(label) : label.text);

/**
 * What a slice is, in a few words.
 * @param {Slice} slice
 * @returns {string}
 */
function headline(slice) {
  const {kind, track} = slice.layer, style = STYLES[kind];

  if (slice.count === 1)
    return style.level ? style.level(slice.level, track) : textOf(style, slice.label);
  const merged = `${counted(slice.count, style.noun)}, merged`;

  if (style.level)
    return `${merged}: from ${style.level(slice.low, track)} to ${style.level(slice.high, track)}`;
  return `${merged}; the ${slice.busy ? "longest" : "first"}: ${textOf(style, slice.label)}`;
}
