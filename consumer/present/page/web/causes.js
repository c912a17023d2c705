// SPDX-License-Identifier: MIT
// Draws who woke whom, and a finding's critical path.
"use strict";

const ARROWS_MAX = 40;  // in sight; more would hide the slices
const PATH_DEPTH = 16;

/**
 * What a stretch of a task's time went to, in order. A task that slept until another woke it has
 * waited for whatever that other did meanwhile.
 * @param {Sheet} sheet
 * @param {Map<string, Track>} cast the tasks that the path may pass through
 * @param {Track} track
 * @param {Stretch} stretch
 * @param {number} [depth]
 * @returns {{track: Track, start: number, end: number}[]}
 */
function criticalPath(sheet, cast, track, [start, end], depth = 0) {
  const sleeps = depth < PATH_DEPTH ? layersOf(track, ["blocked", "asleep"]) : [];
  const links = sheet.slices(sleeps, start, end)
                    .filter(sleep => sleep.count === 1 && cast.has(sleep.label.link))
                    .sort((a, b) => a.start - b.start);
  const steps = [];
  let time = start;

  for (const sleep of links) {
    const from = Math.max(sleep.start, time), to = Math.min(sleep.end, end);

    if (from >= to)
      continue;
    steps.push({track, start: time, end: from});
    for (const step of criticalPath(sheet, cast, cast.get(sleep.label.link), [from, to], depth + 1))
      steps.push(step);
    time = to;
  }
  return [...steps, {track, start: time, end}].filter(step => step.end > step.start);
}

class Causes {
  /**
   * @param {Timeline} timeline
   * @param {Painter} paint
   */
  constructor(timeline, paint) {
    this.timeline = timeline;
    this.paint = paint;
    this.top = timeline.scroller.scrollTop;
  }

  /** A line under the rows that it passes through. */
  drawPath() {
    const {timeline, paint} = this, {context} = paint, line = new Path2D();

    timeline.path().forEach(({track, start, end}, at) => {
      const row = timeline.firstRows.get(track.key), y = row.y + row.height - 1.5 - this.top;

      line[at ? "lineTo" : "moveTo"](paint.x(start), y);
      line.lineTo(paint.x(end), y);
    });
    context.save();
    Object.assign(context, {strokeStyle: theme.get("path"), lineWidth: 2.5, lineJoin: "round"});
    context.stroke(line);
    context.restore();
  }

  /**
   * @param {Row} from
   * @param {Row} to
   * @param {number} time
   */
  drawArrow(from, to, time) {
    const {context} = this.paint, x = this.paint.x(time), down = Math.sign(to.y - from.y);
    const start = from.y + from.height / 2 - this.top;
    const tip = to.y + to.height / 2 - down * 4 - this.top;

    context.stroke(new Path2D(`M${x} ${start}V${tip - down * 5}`));
    context.fill(new Path2D(`M${x} ${tip}l-3.5 ${- down * 7}h7z` +
                            `M${x - 2} ${start}a2 2 0 1 0 4 0a2 2 0 1 0 -4 0`));
  }

  /**
   * Between the rows in sight, if those are few enough; and always that of the chosen wait.
   * @param {Row[]} inSight
   */
  drawArrows(inSight) {
    const {firstRows, sheet, start, end, slice} = this.timeline, {context} = this.paint;
    const seen = new Set(inSight), arrows = [];
    let wakeups = 0;

    for (const row of inSight)
      for (const layer of row.layers.filter(({kind}) => kind === "woken")) {
        const lane = sheet.lane(layer);

        for (const at of lane.within(start, end)) {
          const waker = firstRows.get(lane.label(at).link);

          if (!seen.has(waker) || waker.track.kind !== "task")
            continue;
          wakeups += lane.count[at];
          if (lane.count[at] === 1 && wakeups <= ARROWS_MAX)
            arrows.push({waker, row, time: lane.start[at]});
        }
      }
    context.save();
    context.strokeStyle = context.fillStyle = theme.get("text");
    context.globalAlpha = 0.45;
    for (const {waker, row, time} of wakeups <= ARROWS_MAX ? arrows : [])
      this.drawArrow(waker, row, time);
    Object.assign(context, {globalAlpha: 1, lineWidth: 1.5});
    const waker = slice?.count === 1 && WAITS.includes(slice.layer.kind) &&
        slice.layer.kind !== "preempted" && firstRows.get(slice.label.link);

    if (waker)
      this.drawArrow(waker, this.timeline.row,
                     slice.layer.kind === "woken" ? slice.start : slice.end);
    context.restore();
  }
}
