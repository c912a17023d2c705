// SPDX-License-Identifier: MIT
// Sheets and their lanes of slices, each unpacked when it is first looked at.
"use strict";

const OPEN_START = 1, OPEN_END = 2, MERGED = 4, HAS_ERROR = 8, LABEL_UNIT = 16;

class Labels {
  /** @param {string[]} texts a link and a text for each */
  constructor(texts) {
    this.texts = texts;
    /** @type {Label[]} */
    this.made = [];
  }

  /**
   * @param {number} number
   * @returns {Label}
   */
  get(number) {
    if (!this.made[number]) {
      const raw = this.texts[2 * number + 1], text = visible(raw);
      const name = text.replace(/ \(\d+\)$/, "");

      this.made[number] = {raw, text, name, link: this.texts[2 * number], hue: hue(name)};
    }
    return this.made[number];
  }
}

class Lane {
  /**
   * See put_slice() in answer/slices.c.
   * @param {string} packed
   * @param {Labels} labels null if it has levels instead
   */
  constructor(packed, labels) {
    const next = unpack(packed), most = Math.floor(packed.length / 3);
    const bits = new DataView(new ArrayBuffer(8));
    const level = () => {
      bits.setUint32(0, next());
      bits.setUint32(4, next());
      return bits.getFloat64(0);
    };
    let at = 0;

    this.labels = labels;
    this.start = new Float64Array(most);
    this.end = new Float64Array(most);
    this.error = new Float64Array(most);
    this.count = new Float64Array(most);
    this.busy = new Float64Array(most);
    this.value = new Float64Array(most);  // a label's number, or the mean level
    this.open = new Uint8Array(most);
    this.low = new Float64Array(labels ? 0 : most);
    this.high = new Float64Array(labels ? 0 : most);
    for (let time = 0, error = 0, gap; (gap = next()) !== undefined; at++) {
      this.start[at] = time += gap;
      this.end[at] = time += next();
      const head = next();

      if (head & HAS_ERROR)
        error = readError(next());
      this.error[at] = error;
      this.open[at] = head & (OPEN_START | OPEN_END);
      this.count[at] = head & MERGED ? next() : 1;
      this.busy[at] = head & MERGED ? next() : time - this.start[at];
      this.value[at] = labels ? Math.floor(head / LABEL_UNIT) : level();
      if (!labels) {
        this.low[at] = head & MERGED ? level() : this.value[at];
        this.high[at] = head & MERGED ? level() : this.value[at];
      }
    }
    this.length = at;
  }

  /**
   * @param {number} index
   * @returns {Label} null in a lane of levels
   */
  label(index) {
    return this.labels && this.labels.get(this.value[index]);
  }

  /**
   * How much of its length a slice fills, which is less than all only if it is merged.
   * @param {number} index
   * @returns {number}
   */
  share(index) {
    return this.count[index] > 1 ? this.busy[index] / (this.end[index] - this.start[index] || 1) :
                                   1;
  }

  /**
   * The first slice that ends at that time or later, or else `length`.
   * @param {number} time
   * @returns {number}
   */
  from(time) {
    let low = 0, high = this.length;

    while (low < high) {
      const middle = low + high >>> 1;

      if (this.end[middle] < time)
        low = middle + 1;
      else
        high = middle;
    }
    return low;
  }

  /**
   * The slices that touch a stretch.
   * @param {number} start
   * @param {number} end
   * @returns {number[]}
   */
  within(start, end) {
    const found = [];

    for (let at = this.from(start); at < this.length && this.start[at] <= end; at++)
      found.push(at);
    return found;
  }
}

/**
 * @param {number} packed one more than the bound, or 0 if there is none
 * @returns {number}
 */
const readError = packed => (packed ? packed - 1 : Infinity);

const NO_SLICES = new Lane("", new Labels([]));

/** The slices of some tracks, in some stretch. */
class Sheet {
  /** @param {SheetData[]} parts */
  constructor(parts) {
    this.tracks = new Map(parts.flatMap(({tracks, labels}) => {
      const shared = new Labels(labels);

      return Object.entries(tracks).map(([key, lanes]) => [key, {lanes, labels: shared}]);
    }));
    /** @type {Map<string, Lane>} */
    this.unpacked = new Map();
  }

  /**
   * @param {Layer} layer
   * @returns {Lane}
   */
  lane({track, kind, depth}) {
    const {lanes, labels} = this.tracks.get(track.key) || {}, packed = lanes?.[kind]?.[depth];
    const name = `${track.key} ${kind} ${depth}`;

    if (!packed)
      return NO_SLICES;
    if (!this.unpacked.has(name))
      this.unpacked.set(name, new Lane(packed, STYLES[kind].level ? null : labels));
    return this.unpacked.get(name);
  }

  /**
   * @param {Layer} layer
   * @param {number} index
   * @returns {Slice}
   */
  slice(layer, index) {
    const lane = this.lane(layer);

    return {
      layer,
      label: lane.label(index),
      start: lane.start[index],
      end: lane.end[index],
      error: lane.error[index],
      open: lane.open[index],
      count: lane.count[index],
      busy: lane.busy[index],
      level: lane.value[index],
      low: lane.low[index],
      high: lane.high[index],
    };
  }

  /**
   * Those of these layers that touch a stretch.
   * @param {Layer[]} layers
   * @param {number} start
   * @param {number} end
   * @returns {Slice[]}
   */
  slices(layers, start, end) {
    return layers.flatMap(layer =>
                              this.lane(layer).within(start, end).map(at => this.slice(layer, at)));
  }
}
