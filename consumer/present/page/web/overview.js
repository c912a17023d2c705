// SPDX-License-Identifier: MIT
// The strip above the timeline: the whole trace, its findings, and the part that is in sight.
"use strict";

const PIN_WIDTH = 22;

class Overview {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
  }

  /**
   * How busy the CPUs are in each column of the whole trace.
   * @param {Painter} paint
   * @returns {Float32Array}
   */
  load(paint) {
    const {timeline} = this;

    if (!this.loads || this.loads.length !== timeline.width) {
      const loads = this.loads = new Float32Array(timeline.width), {cpus} = timeline.source;
      /**
       * @param {number} column
       * @param {number} amount
       */
      const add = (column, amount) => {
        loads[column] += amount / cpus.length;
      };

      for (const [{load}] of cpus)
        paint.each(load, (i, x0, x1) => paint.spread(x0, x1, load.mean[i], add));
    }
    return this.loads;
  }

  draw() {
    const {timeline} = this;
    const paint = timeline.painter(canvasAt("#overview"), timeline.first, timeline.last),
          height = 40;
    const x0 = paint.x(timeline.start), x1 = Math.max(paint.x(timeline.end), x0 + 2);

    paint.write(theme.get("quiet"), "CPU use, whole trace", 14, height / 2, timeline.left - 18);
    paint.within(() => {
      paint.box(theme.get("shade"), 0, 0, timeline.width, height);
      this.load(paint).forEach(
          (share, x) => paint.box(theme.get("call"), x, height * (1 - share), 1, height * share));
      for (const layer of timeline.source.cpus.flatMap(([row]) => row.layers))
        if (layer.shape === "gap")
          paint.gap({...layer, text: () => ""}, 0, height);
      if (timeline.length < timeline.last - timeline.first) {
        paint.context.globalAlpha = 0.15;
        paint.box(theme.get("accent"), x0, 0, x1 - x0, height);
        paint.context.globalAlpha = 1;
        paint.context.strokeStyle = theme.get("accent");
        paint.context.strokeRect(x0, 0.5, x1 - x0, height - 1);
      }
      for (const {rank, x} of this.pins())
        paint.pill(theme.get("alarm"), String(rank + 1), x, 11);
    });
  }

  /**
   * Where the findings stand in the overview. Of those that would overlap, only the worst does.
   * @returns {{rank: number, x: number}[]}
   */
  pins() {
    const {timeline} = this;
    /** @type {{rank: number, x: number}[]} */
    const pins = [];

    timeline.findings.forEach((finding, rank) => {
      const share =
          (finding.time + finding.duration / 2 - timeline.first) / (timeline.last - timeline.first);
      const x = clamp(share * timeline.width, PIN_WIDTH / 2, timeline.width - PIN_WIDTH / 2);

      if (hasMoment(finding) && pins.every(pin => Math.abs(pin.x - x) >= PIN_WIDTH))
        pins.push({rank, x});
    });
    return pins;
  }
}
