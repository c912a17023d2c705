// SPDX-License-Identifier: MIT
// The strip above the timeline: the whole trace, its findings, and the part that is in sight.
"use strict";

const PIN_WIDTH = 22;
const OVERVIEW_HEIGHT = 40;

class Overview {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    /** @type {Float32Array} */
    this.loads = null;
    /** @type {Latest<Sheet>} */
    this.whole = new Latest(() => {
      this.loads = null;
      timeline.redraw();
    });
  }

  /**
   * How busy the CPUs are in each column of the whole trace.
   * @param {Painter} paint
   * @param {Sheet} sheet
   * @returns {Float32Array}
   */
  load(paint, sheet) {
    const {width, tracks: {cpus}} = this.timeline;

    if (this.loads?.length !== width) {
      const loads = this.loads = new Float32Array(width);
      /**
       * @param {number} column
       * @param {number} amount
       */
      const add = (column, amount) => {
        loads[column] += amount / cpus.length;
      };

      for (const lane of cpus.flatMap(cpu => layersOf(cpu, ["tasks"])).map(sheet.lane, sheet))
        paint.each(lane, (i, x0, x1) => paint.spread(x0, x1, lane.share(i), add));
    }
    return this.loads;
  }

  /**
   * @param {Painter} paint
   * @param {Sheet} sheet
   */
  drawMachine(paint, sheet) {
    const height = OVERVIEW_HEIGHT;
    const shape = new Path2D(`M0 ${height}`);

    this.load(paint, sheet).forEach((share, x) => shape.lineTo(x + 0.5, height * (1 - share)));
    shape.lineTo(this.timeline.width, height);
    paint.context.fillStyle = theme.get("call");
    paint.context.fill(shape);
    for (const layer of this.timeline.tracks.cpus.flatMap(cpu => layersOf(cpu, ["lost"])))
      paint.gap({lane: sheet.lane(layer), style: STYLES.lost, y: 0, height}, false);
  }

  draw() {
    const {timeline} = this, {first, last, width} = timeline, height = OVERVIEW_HEIGHT;
    const paint = timeline.painter(canvasAt("#overview"), first, last);
    const x0 = paint.x(timeline.start), x1 = Math.max(paint.x(timeline.end), x0 + 2);
    const keys = timeline.tracks.cpus.map(cpu => cpu.key);

    this.whole.want(
        `${timeline.data.reached} ${last}`,
        () => timeline.source.slices(keys, [first, last], Math.floor((last - first) / width)));
    paint.write(theme.get("quiet"), "CPU use, whole trace", 14, height / 2, timeline.left - 18);
    paint.within(() => {
      paint.box(theme.get("shade"), 0, 0, width, height);
      if (this.whole.answer)
        this.drawMachine(paint, this.whole.answer);
      if (timeline.length < last - first) {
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
