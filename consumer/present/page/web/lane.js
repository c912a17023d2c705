// SPDX-License-Identifier: MIT
// A lane of slices, unpacked when it is first looked at. See put_lane() in drawing.c.
"use strict";

class Lane {
  /**
   * @param {string} packed
   * @param {number} origin
   */
  constructor(packed, origin) {
    this.packed = packed;
    this.origin = origin;
    this.empty = !packed;
  }

  /** @returns {this} */
  open() {
    if (this.start)
      return this;
    const next = unpack(this.packed), most = this.packed.length / 3;
    let length = 0;

    this.start = new Float64Array(most);
    this.end = new Float64Array(most);
    this.mean = new Float64Array(most);
    this.value = new Uint32Array(most);
    this.count = new Uint32Array(most);
    for (let time = this.origin, gap; (gap = next()) !== undefined; length++) {
      this.start[length] = time += gap;
      this.end[length] = time += next();
      const value = next(), merged = value % 2;

      this.value[length] = value / 2;
      this.count[length] = merged ? next() : 1;
      this.mean[length] = merged ? next() / 1000 : 1;
    }
    this.length = length;
    return this;
  }

  /**
   * The first slice that ends at that time or later, or else `length`.
   * @param {number} time
   * @returns {number}
   */
  from(time) {
    let low = 0, high = this.open().length;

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
   * @param {number} start
   * @param {number} end
   * @returns {boolean}
   */
  holds(start, end) {
    const first = this.from(start);

    return first < this.length && this.start[first] <= end;
  }
}
