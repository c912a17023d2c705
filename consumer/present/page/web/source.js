// SPDX-License-Identifier: MIT
// Where the answers come from: the file itself, or `rubato view`. See answer/answer.h.
"use strict";

const TRACKS_AT_ONCE = 200;
const READING_POLL = 150;  // milliseconds
const FOLLOWING_POLL = 1000;

/**
 * See put_event() in answer/events.c.
 * @param {EventsData} data
 * @param {number} time
 * @returns {TraceEvent[]} null if the data does not cover that time
 */
function eventsAt({excerpts, lines}, time) {
  const excerpt = excerpts.find(({from, before}) => from <= time && time < before);

  if (!excerpt)
    return null;
  const next = unpack(excerpt.list), found = [];

  for (let now = excerpt.from; (now += next()) <= time;) {
    const error = readError(next()), cpu = next() - 1, tid = next() - 1, text = [];

    for (let line; (line = next());)
      text.push(lines[line - 1]);
    if (now === time)
      found.push({time, error, cpu, tid, lines: text});
  }
  return found;
}

/** @implements {Source} */
class FileSource {
  /** @param {FileData} data */
  constructor(data) {
    this.data = data;
    this.served = false;
    this.sheet = new Sheet([data.sheet]);
  }

  /** @type {Source["watch"]} */
  watch(onOutline) {
    onOutline(this.data);
  }

  async slices() {
    return this.sheet;
  }

  /** @param {number} time */
  async events(time) {
    return eventsAt(this.data.events, time);
  }

  /**
   * See put_weighing() and add_up() in answer/flame.c.
   * @param {Stretch} range
   */
  async sums([from, to]) {
    if (this.data.weighings === undefined)
      return null;
    const next = unpack(this.data.weighings);
    /** @type {number[]} */
    const sums = [];

    for (let end = 0, slot; (slot = next()) !== undefined;) {
      const step = next();

      end += step % 2 ? (1 - step) / 2 : step / 2;
      const start = end - next();
      const amount = end > start ? Math.min(end, to) - Math.max(start, from) :
                                   Number(start >= from && end <= to);

      if (amount > 0)
        sums[slot] = (sums[slot] || 0) + amount;
    }
    return sums;
  }

  /** @returns {Promise<ViewData[]>} */
  async views() {
    return null;
  }
}

/** @implements {Source} */
class ServerSource {
  /** @param {(trouble: string) => void} onTrouble */
  constructor(onTrouble) {
    this.onTrouble = onTrouble;
    this.served = true;
    this.asking = 0;
  }

  /**
   * @param {string} question
   * @param {Record<string, string | number>} parameters
   * @returns {Promise<any>} It never settles after a failure, which the user is told of.
   */
  async fetch(question, parameters) {
    const query = Object.entries(parameters).map(pair => pair.join("=")).join("&");

    try {
      const reply = await fetch(`${question}?${query}`);

      if (reply.ok)
        return await reply.json();
      this.onTrouble(`rubato view could not answer: ${await reply.text() || reply.statusText}.`);
    } catch {
      this.onTrouble("rubato view has ended, so this page can show nothing more.");
    }
    return new Promise(() => {});
  }

  /**
   * @param {string} question
   * @param {Stretch} stretch
   * @param {Record<string, string | number>} [more]
   * @returns {Promise<any>}
   */
  async ask(question, [start, end], more) {
    const from = Math.max(0, Math.floor(start)), to = Math.max(from, Math.ceil(end));

    $("main").setAttribute("aria-busy", String(++this.asking > 0));
    const answer = await this.fetch(question, {from, to, ...more});

    $("main").setAttribute("aria-busy", String(--this.asking > 0));
    return answer;
  }

  /**
   * @param {(outline: Outline) => void} onOutline
   * @param {(progress: Progress) => void} onProgress
   */
  async watch(onOutline, onProgress) {
    for (let stamp = 0, goesOn = true; goesOn;) {
      /** @type {Progress & Outline} */
      const news = await this.fetch("outline", {stamp});

      if (news.timeline)
        onOutline(news);
      onProgress(news);
      stamp = news.stamp;
      goesOn = Boolean(news.work) || news.follows;
      await new Promise(done => setTimeout(done, news.work ? READING_POLL : FOLLOWING_POLL));
    }
  }

  /** @type {Source["slices"]} */
  async slices(keys, stretch, grain) {
    const parts = [];

    for (let at = 0; at < keys.length; at += TRACKS_AT_ONCE)
      parts.push(this.ask("slices", stretch,
                          {grain, tracks: keys.slice(at, at + TRACKS_AT_ONCE).join(",")}));
    return new Sheet((await Promise.all(parts)).map(answer => answer.sheet));
  }

  /** @param {number} time */
  async events(time) {
    return eventsAt((await this.ask("events", [time, time])).events, time);
  }

  /** @param {Stretch} range */
  async sums(range) {
    const next = unpack((await this.ask("sums", range)).sums), sums = [];

    for (let sum; (sum = next()) !== undefined;)
      sums.push(sum);
    return sums;
  }

  /** @param {Stretch} range */
  async views(range) {
    return (await this.ask("views", range)).views;
  }
}

/**
 * Keeps the answer to the latest of some questions. It has only one under way, and skips those that
 * are overtaken meanwhile.
 * @template Answer
 */
class Latest {
  /** @param {() => void} onAnswer */
  constructor(onAnswer) {
    this.onAnswer = onAnswer;
    /** @type {Answer} */
    this.answer = null;
    this.answered = "";
    this.waiting = false;
  }

  /**
   * `onAnswer` is to call this again.
   * @param {string} name of the question
   * @param {() => Promise<Answer>} ask
   * @returns {boolean} whether `answer` is to that question
   */
  want(name, ask) {
    if (name === this.answered)
      return true;
    if (!this.waiting)
      ask().then(answer => {
        Object.assign(this, {answer, answered: name, waiting: false});
        this.onAnswer();
      });
    this.waiting = true;
    return false;
  }
}
