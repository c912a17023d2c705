// SPDX-License-Identifier: MIT
// Pointer, wheel and keys, for the timeline.
"use strict";

const SLACK = 4;  // pixels that a click may move

/**
 * `begin` gets the press, and returns { move, drop, click }. Each of them is optional.
 * @param {HTMLElement} target
 * @param {(press: PointerEvent) => Gesture} begin
 */
function onDrag(target, begin) {
  /** @type {Gesture & {x: number, y: number, moved: boolean}} */
  let drag = null;

  target.addEventListener("pointerdown", event => {
    if (event.button)
      return;
    drag = {...begin(event), x: event.clientX, y: event.clientY, moved: false};
    target.setPointerCapture(event.pointerId);
  });
  target.addEventListener("pointermove", event => {
    if (!drag)
      return;
    drag.moved = drag.moved || Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > SLACK;
    if (drag.moved && drag.move)
      drag.move(event, event.clientX - drag.x, event.clientY - drag.y);
  });
  target.addEventListener("pointerup", event => {
    const finish = drag && (drag.moved ? drag.drop : drag.click);

    if (finish)
      finish(event);
  });
  target.addEventListener("lostpointercapture", () => {
    drag = null;
  });
}

/**
 * @param {Timeline} timeline
 * @param {PointerEvent} press
 * @returns {Gesture}
 */
function measuring(timeline, press) {
  /**
   * @param {MouseEvent} event
   * @returns {number}
   */
  const timeOf = event => clamp(timeline.timeAt(event.offsetX), timeline.start, timeline.end);
  const from = timeOf(press);

  return {
    move(event) {
      timeline.dragged = [Math.min(from, timeOf(event)), Math.max(from, timeOf(event))];
      timeline.redraw();
    },
    drop() {
      timeline.show(...timeline.dragged);
      timeline.dragged = null;
    },
  };
}

/**
 * @param {Timeline} timeline
 * @returns {Gesture}
 */
function panning(timeline) {
  const {start, length, scroller} = timeline, top = scroller.scrollTop;

  return {
    move(_, right, down) {
      timeline.pan(start - right * length / timeline.width - timeline.start);
      scroller.scrollTop = top - down;
    },
    click: event => timeline.choose(timeline.pick(event.offsetX, event.offsetY)),
  };
}

/**
 * @param {Timeline} timeline
 * @param {(rank: number) => void} goTo
 * @returns {Gesture}
 */
function browsing(timeline, goTo) {
  /**
   * @param {MouseEvent} event
   * @returns {number}
   */
  const timeOf = event => timeline.timeAt(event.offsetX, timeline.first, timeline.last);
  /** @param {MouseEvent} event */
  const move = event => timeline.pan(timeOf(event) - timeline.start - timeline.length / 2);

  return {
    move,
    click(event) {
      const x = event.offsetX - timeline.left;
      const pin = timeline.overview.pins().find(each => Math.abs(each.x - x) < PIN_WIDTH / 2);

      if (pin && event.offsetY < 20)
        goTo(pin.rank);
      else
        move(event);
    },
  };
}

/**
 * @param {Timeline} timeline
 * @param {WheelEvent} event
 */
function onWheel(timeline, event) {
  const unit = event.deltaMode ? 30 : 1,
        sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;

  if (event.ctrlKey || event.metaKey)
    timeline.zoom(Math.exp(clamp(unit * event.deltaY, -50, 50) / 100),
                  clamp(timeline.timeAt(event.offsetX), timeline.start, timeline.end));
  else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY))
    timeline.pan(unit * sideways * timeline.length / timeline.width);
  else
    return;
  event.preventDefault();
}

/**
 * @param {Timeline} timeline
 * @param {(rank: number) => void} goTo
 * @returns {Map<string, () => void>}
 */
function keyActions(timeline, goTo) {
  /**
   * Zooming keeps a chosen slice where it is.
   * @param {number} factor
   * @returns {() => void}
   */
  const zoom = factor => () => {
    const [start, end] = timeline.chosenTimes || [], middle = (start + end) / 2;

    timeline.zoom(factor, middle > timeline.start && middle < timeline.end ? middle : undefined);
  };
  /**
   * @param {number} share
   * @returns {() => void}
   */
  const pan = share => () => timeline.pan(share * timeline.length);

  /** @type {Record<string, () => unknown>} */
  const actions = {
    "+ = w": zoom(1 / 2),
    "- _ s": zoom(2),
    "arrowleft a": pan(-1 / 5),
    "arrowright d": pan(1 / 5),
    "arrowup": () => timeline.stepRow(-1),
    "arrowdown": () => timeline.stepRow(1),
    ",": () => timeline.stepSlice(-1),
    ".": () => timeline.stepSlice(1),
    "enter": () => timeline.chosenTimes && timeline.fit(...timeline.chosenTimes),
    "0": () => timeline.showAll(),
    "escape": () => (timeline.choice ? timeline.choose(null) : goTo(-1)),
  };

  return new Map(Object.entries(actions).flatMap(([keys, action]) =>
                                                     keys.split(" ").map(key => [key, action])));
}

/**
 * `goTo` chooses a finding by its rank from 0, or with -1 none.
 * @param {Timeline} timeline
 * @param {(rank: number) => void} goTo
 */
function steer(timeline, goTo) {
  const {canvas, scroller} = timeline, actions = keyActions(timeline, goTo);

  onDrag(canvas, press => (press.shiftKey ? measuring(timeline, press) : panning(timeline)));
  onDrag($("#axis"), press => measuring(timeline, press));
  onDrag($("#overview"), () => browsing(timeline, goTo));
  for (const target of [canvas, $("#axis")])
    target.addEventListener("wheel", event => onWheel(timeline, event), {passive: false});
  canvas.addEventListener("dblclick", actions.get("enter"));
  canvas.addEventListener("pointermove", event => {
    const found = !event.buttons && timeline.pick(event.offsetX, event.offsetY);

    tip(event, found && (found.layer || event.offsetX < timeline.left) && timeline.describe(found));
  });
  canvas.addEventListener("pointerleave", event => tip(event, null));
  canvas.addEventListener("wheel", event => tip(event, null), {passive: true});
  scroller.addEventListener("scroll", timeline.redraw);
  scroller.addEventListener("keydown", event => {
    const action = actions.get(event.key.toLowerCase());

    if (!action || event.ctrlKey || event.metaKey || event.altKey)
      return;
    event.preventDefault();
    action();
  });
  $("#zoom-in").addEventListener("click", actions.get("+"));
  $("#zoom-out").addEventListener("click", actions.get("-"));
  $("#zoom-all").addEventListener("click", actions.get("0"));
  onSearch("#task-filter", filter => {
    timeline.filter = filter;
    timeline.arrange();
  });
  new ResizeObserver(() => timeline.resize()).observe(scroller);
}
