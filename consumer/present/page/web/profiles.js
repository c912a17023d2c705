// SPDX-License-Identifier: MIT
// The stacks behind the flame graph: whose they are, and what they weigh. See answer/flame.c.
"use strict";

const CPU = 0, OFF_CPU = 1, WALL = 2, WEIGHTS = 4;
const PROFILES = [
  {name: "cpu", title: "CPU", noun: "sample"},
  {name: "off-cpu", title: "Off-CPU"},
  {name: "wall", title: "Wall clock"},
  {name: "events", title: "Events", noun: "event"},
];
const BY_NAME = "names";

class Profiles {
  /** @param {FlameData} data */
  constructor(data) {
    const next = unpack(data.paths);

    /** @type {Map<string, Frame>} Those that stand for tasks. */
    this.taskFrames = new Map();
    /** @type {Frame[]} */
    this.frames = data.frames.map(text => ({kind: text[0], name: visible(text.slice(1))}));
    /** @type {Map<Frame, Thread>} */
    this.threads = new Map();
    /** @type {{thread: Thread, frames: Frame[], weights: number[]}[]} */
    this.stacks = [];
    for (let first; (first = next()) !== undefined;) {
      const weights = [first, next(), next(), next()];
      const [task, ...frames] = Array.from({length: next()}, () => this.frames[next()]);

      this.stacks.push({thread: this.threadOf(task), frames, weights});
    }
    /** @type {Map<number, Thread[]>} */
    this.processes = new Map();
    for (const thread of this.threads.values())
      this.processes.get(thread.pid)?.push(thread) || this.processes.set(thread.pid, [thread]);
  }

  /**
   * @param {Frame} frame
   * @returns {Thread}
   */
  threadOf(frame) {
    if (!this.threads.has(frame)) {
      const [, name, pid, tid] = /^(.*) (-?\d+)\/(-?\d+)$/.exec(frame.name);

      this.threads.set(frame, {name, pid: Number(pid < "0" ? tid : pid), tid: Number(tid)});
    }
    return this.threads.get(frame);
  }

  /**
   * @param {string} name
   * @param {string} choice what a click on it chooses
   * @returns {Frame}
   */
  taskFrame(name, choice) {
    const key = `${choice} ${name}`;

    if (!this.taskFrames.has(key))
      this.taskFrames.set(key, {kind: "t", name, choice});
    return this.taskFrames.get(key);
  }

  /**
   * The frames above a thread's stacks: its process, and itself if that has others. A process that
   * has called exec has a frame for each of its names.
   * @param {Thread} thread
   * @param {string} choice
   * @returns {Frame[]}
   */
  headsOf({name, pid, tid}, choice) {
    if (choice === BY_NAME || tid <= 0)
      return [this.taskFrame(name, "")];
    const threads = this.processes.get(pid);

    if (threads.every(other => other.tid === tid))
      return [this.taskFrame(`${name} (${pid})`, `p${pid}`)];
    const leader = threads.findLast(other => other.tid === pid) || threads[0];
    const own = this.taskFrame(`${name} (${tid})`, `t${tid}`);

    return choice === own.choice ?
        [own] :
        [this.taskFrame(`${leader.name} (process ${pid})`, `p${pid}`), own];
  }

  /**
   * Each stack's weight in a range. By the wall clock, a thread's time on a CPU is shared out among
   * its samples. Threads that the whole profile leaves out stay out.
   * @param {number} weight
   * @param {number[]} sums
   * @returns {number[]}
   */
  weightsIn(weight, sums) {
    /** @type {(at: number, kind: number) => number} */
    const sum = (at, kind) => sums[at * WEIGHTS + kind] || 0;
    const totals =
        new Map([...this.threads.values()].map(each => [each, {whole: 0, samples: 0, ran: 0}]));

    this.stacks.forEach(({thread, weights}, at) => {
      const total = totals.get(thread);

      total.whole += weights[weight];
      total.samples += sum(at, CPU);
      total.ran += sum(at, WALL);
    });
    return this.stacks.map(({thread}, at) => {
      const {whole, samples, ran} = totals.get(thread);

      if (!whole || weight !== WALL)
        return whole && sum(at, weight);
      return sum(at, OFF_CPU) + (samples ? ran * sum(at, CPU) / samples : sum(at, WALL));
    });
  }

  /**
   * @param {number} weight
   * @param {number[]} sums null for the whole trace
   * @param {string} choice a process or a thread, or else how to group all
   * @param {boolean} flipped
   * @returns {Path[]}
   */
  paths(weight, sums, choice, flipped) {
    const amounts =
        sums ? this.weightsIn(weight, sums) : this.stacks.map(({weights}) => weights[weight]);
    const isOne = /^[pt]\d/.test(choice);
    const heads =
        new Map([...this.threads.values()]
                    .filter(({pid, tid}) => !isOne || [`p${pid}`, `t${tid}`].includes(choice))
                    .map(thread => [thread, this.headsOf(thread, choice)]));

    return this.stacks.flatMap(({thread, frames}, at) => {
      if (!amounts[at] || !heads.has(thread))
        return [];
      const all = [...heads.get(thread), ...frames];

      return [{count: amounts[at], frames: flipped ? all.reverse() : all}];
    });
  }

  /**
   * The processes and their threads, the heaviest first.
   * @param {number} weight
   * @returns {{choice: string, name: string}[]}
   */
  choices(weight) {
    /** @type {Map<string, {choice: string, names: Set<string>, total: number, parent: string}>} */
    const found = new Map();

    for (const {thread, weights} of this.stacks)
      this.headsOf(thread, "").forEach(({choice, name}, at, heads) => {
        if (!found.has(choice))
          found.set(choice,
                    {choice, names: new Set(), total: 0, parent: at ? heads[0].choice : ""});
        found.get(choice).names.add(name);
        found.get(choice).total += weights[weight];
      });
    const ranked =
        [...found.values()].filter(each => each.choice).sort((a, b) => b.total - a.total);
    /** @type {Map<string, typeof ranked>} */
    const families =
        new Map(ranked.filter(each => !each.parent).map(each => [each.choice, [each]]));

    for (const each of ranked)
      families.get(each.parent)?.push(each);
    return [...families.values()].flat().map(
        ({choice, names, parent}) =>
            ({choice, name: `${parent && "\u2003"}${[...names].join(", ")}`}));
  }
}
