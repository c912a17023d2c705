// SPDX-License-Identifier: MIT
// Mouse, wheel and fingers, for the timeline.
"use strict";

const MOUSE_REACH = 4;  // pixels by which a pointer may miss, or move in a click
const FINGER_REACH = 10;

/**
 * @param {PointerEvent} event
 * @returns {number}
 */
const reachOf = event => (event.pointerType === "touch" ? FINGER_REACH : MOUSE_REACH);

/**
 * `begin` gets the press of one pointer. A second pointer ends that gesture, and begins a pinch that
 * lasts until all are lifted.
 * @param {HTMLElement} target
 * @param {(press: PointerEvent) => Gesture} begin
 * @param {(from: number[]) => (to: number[]) => void} pinch gets the two fingers' places
 */
function onDrag(target, begin, pinch) {
  /** @type {Map<number, number>} */
  const fingers = new Map();
  /** @type {Gesture & {x: number, y: number, moved: boolean}} */
  let drag = null;
  /** @type {(to: number[]) => void} */
  let stretch = null;

  target.addEventListener("pointerdown", event => {
    if (event.button)
      return;
    fingers.set(event.pointerId, event.offsetX);
    target.setPointerCapture(event.pointerId);
    drag?.cancel?.();
    drag = fingers.size > 1 ? null :
                              {...begin(event), x: event.clientX, y: event.clientY, moved: false};
    stretch = fingers.size === 2 ? pinch([...fingers.values()]) : null;
  });
  target.addEventListener("pointermove", event => {
    if (!fingers.has(event.pointerId))
      return;
    fingers.set(event.pointerId, event.offsetX);
    stretch?.([...fingers.values()]);
    if (!drag)
      return;
    drag.moved ||= Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > reachOf(event);
    if (drag.moved)
      drag.move(event, event.clientX - drag.x, event.clientY - drag.y);
  });
  /** @param {PointerEvent} event */
  const lift = event => {
    if (!fingers.delete(event.pointerId))
      return;
    if (event.type === "pointerup")
      (drag?.moved ? drag.drop : drag?.click)?.(event);
    drag?.cancel?.();
    drag = stretch = null;
  };

  target.addEventListener("pointerup", lift);
  target.addEventListener("pointercancel", lift);
}

/**
 * The times under the two fingers stay under them.
 * @param {Moves} moves
 * @param {number[]} from
 * @returns {(to: number[]) => void}
 */
function pinching(moves, from) {
  const {timeline} = moves, {length} = timeline, anchor = timeline.timeAt((from[0] + from[1]) / 2);
  /** @param {number[]} places */
  const spanOf = ([a, b]) => Math.max(Math.abs(a - b), 2 * FINGER_REACH);

  return to => {
    const wanted = Math.max(length * spanOf(from) / spanOf(to), SHORTEST_VIEW);
    const start = anchor - ((to[0] + to[1]) / 2 - timeline.left) / timeline.width * wanted;

    moves.show([start, start + wanted]);
  };
}

/**
 * An end that is near that of a slice or of the finding takes its exact time.
 * @param {Moves} moves
 * @param {PointerEvent} press
 * @returns {Gesture}
 */
function measuring(moves, press) {
  const {timeline} = moves;
  /** @param {PointerEvent} event */
  const timeOf = event => {
    const time = clamp(timeline.timeAt(event.offsetX), timeline.start, timeline.end);
    const reach = reachOf(event) * timeline.length / timeline.width;
    const row = event.target === timeline.canvas ? moves.pick(event.offsetX, event.offsetY, 0).row :
                                                   timeline.row;
    const edges = timeline.sheet.slices(row?.layers || [], time - reach, time + reach)
                      .flatMap(({start, end}) => [start, end]);

    return [...edges, ...timeline.band || []]
               .filter(edge => Math.abs(edge - time) <= reach)
               .sort((a, b) => Math.abs(a - time) - Math.abs(b - time))[0] ??
        Math.round(time);
  };
  const from = timeOf(press);

  return {
    move(event) {
      timeline.dragged = [Math.min(from, timeOf(event)), Math.max(from, timeOf(event))];
      timeline.redraw();
    },
    drop() {
      const [start, end] = timeline.dragged;

      if (end > start)
        address.go({range: spellStretch([start, end]), ...moves.viewAround(start, end, 0.05)});
    },
    cancel() {
      timeline.dragged = null;
      timeline.redraw();
    },
  };
}

/**
 * @param {Moves} moves
 * @returns {Gesture}
 */
function panning(moves) {
  const {timeline} = moves, {start, length, scroller} = timeline, top = scroller.scrollTop;

  return {
    move(_, right, down) {
      moves.pan(start - right * length / timeline.width - timeline.start);
      scroller.scrollTop = top - down;
    },
    click(event) {
      const {row, slice} = moves.pick(event.offsetX, event.offsetY, reachOf(event));

      address.nudge(moves.choiceOf(row, slice));
    },
  };
}

/**
 * @param {Moves} moves
 * @returns {Gesture}
 */
function browsing(moves) {
  const {timeline} = moves;
  /** @param {MouseEvent} event */
  const move = event => moves.pan(timeline.timeAt(event.offsetX, timeline.first, timeline.last) -
                                  timeline.start - timeline.length / 2);

  return {
    move,
    click(event) {
      const x = event.offsetX - timeline.left;
      const pin = timeline.overview.pins().find(each => Math.abs(each.x - x) < PIN_WIDTH / 2);

      if (pin && event.offsetY < 16 + reachOf(event))
        moves.visit(timeline.findings[pin.rank]);
      else
        move(event);
    },
  };
}

/**
 * @param {Moves} moves
 * @param {WheelEvent} event
 */
function onWheel(moves, event) {
  const {timeline} = moves, unit = event.deltaMode ? 30 : 1;
  const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;

  if (event.ctrlKey || event.metaKey)
    moves.zoom(Math.exp(clamp(unit * event.deltaY, -50, 50) / 100),
               clamp(timeline.timeAt(event.offsetX), timeline.start, timeline.end));
  else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY))
    moves.pan(unit * sideways * timeline.length / timeline.width);
  else
    return;
  event.preventDefault();
}

/** @param {Moves} moves */
function steer(moves) {
  const {timeline} = moves, {canvas, scroller} = timeline;
  /** @param {number[]} from */
  const pinch = from => pinching(moves, from);

  onDrag(canvas, press => (press.shiftKey ? measuring(moves, press) : panning(moves)), pinch);
  onDrag($("#axis"), press => measuring(moves, press), pinch);
  onDrag($("#overview"), () => browsing(moves), pinch);
  for (const target of [canvas, $("#axis")])
    target.addEventListener("wheel", event => onWheel(moves, event), {passive: false});
  canvas.addEventListener("dblclick", () => moves.fit());
  canvas.addEventListener("pointermove", event => {
    const {row, slice} = event.buttons ? {row: null, slice: null} :
                                         moves.pick(event.offsetX, event.offsetY, MOUSE_REACH);

    tip(event, row && (slice || event.offsetX < timeline.left) && summaryOf(row, slice));
  });
  canvas.addEventListener("pointerleave", event => tip(event, null));
  canvas.addEventListener("wheel", event => tip(event, null), {passive: true});
  scroller.addEventListener("scroll", timeline.redraw);
  onInput("#task-filter", find => address.nudge({find, row: "", slice: ""}));
  new ResizeObserver(() => timeline.resize()).observe(scroller);
}
