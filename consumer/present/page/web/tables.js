// SPDX-License-Identifier: MIT
// The views, a tab each. A cell is null, a text, or a figure as [what is shown, what sorts].
"use strict";

const FIRST_ROWS = 15;
const UNBROKEN_LENGTH = 24;  // of a name or an address, which must not wrap

/**
 * @param {Cell} cell
 * @returns {string}
 */
const textOf = cell => (cell === null ? "" : visible(Array.isArray(cell) ? cell[0] : cell));
/**
 * @param {Cell} cell
 * @returns {number}
 */
const figureOf = cell => (Array.isArray(cell) ? cell[1] : -Infinity);

/**
 * The column that gets bars: the one that the rows come sorted by, or a histogram's counts.
 * @param {TableData} table
 * @returns {number}
 */
function leadingColumn(table) {
  const amounts = [...table.columns.keys()].filter(at => table.columns[at].kind === "amount");
  /**
   * @param {number} at
   * @param {number} sign
   * @returns {boolean}
   */
  const runs = (at, sign) =>
      table.rows.every((row, place) => !place ||
                           !(sign * (figureOf(row[at]) - figureOf(table.rows[place - 1][at])) < 0));
  const varied = amounts.filter(at => !runs(at, 1));

  return [...table.whole ? [] : varied.filter(at => runs(at, -1)), ...varied, -1][0];
}

class Table {
  /**
   * @param {TableData} data
   * @param {string} filter
   * @param {(time: number) => void} goToMoment
   */
  constructor(data, filter, goToMoment) {
    this.data = data;
    this.goToMoment = goToMoment;
    this.rows =
        data.rows.filter(row => row.some(cell => textOf(cell).toLowerCase().includes(filter)));
    this.measured = leadingColumn(data);
    this.body = element("tbody", {});
    this.heads = data.columns.map(
        (column, at) => element("th", {className: column.kind, scope: "col"},
                                element("button", {type: "button", onclick: () => this.sort(at)},
                                        visible(column.title))));
    this.heads[this.measured]?.classList.add("measured");
    this.all = Boolean(data.whole) || this.rows.length <= FIRST_ROWS + 3;
    this.more = element("button", {type: "button", hidden: this.all, onclick: () => this.unfold()});
    this.node = element(
        "div", {className: data.total > 1 ? "table" : "table summary"},
        element("h3", {}, visible(data.title)),
        element("table", {}, element("thead", {}, element("tr", {}, ...this.heads)), this.body),
        this.more,
        data.total > data.rows.length ?
            element("span", {className: "quiet"},
                    `This page holds ${count(data.rows.length)} of ${count(data.total)} rows; ` +
                        "--format json has them all.") :
            null);
    this.fill();
  }

  unfold() {
    this.all = !this.all;
    this.fill();
  }

  /** @param {number} at */
  sort(at) {
    const {kind} = this.data.columns[at], before = this.heads[at].getAttribute("aria-sort");
    const down = before ? before === "ascending" : kind === "amount";
    /** @type {(a: Cell, b: Cell) => number} */
    const compare = kind === "text" ? (a, b) => textOf(a).localeCompare(textOf(b)) :
                                      (a, b) => figureOf(a) - figureOf(b) || 0;

    this.rows.sort((a, b) => (down ? -1 : 1) * compare(a[at], b[at]));
    for (const head of this.heads)
      head.removeAttribute("aria-sort");
    this.heads[at].setAttribute("aria-sort", down ? "descending" : "ascending");
    this.fill();
  }

  /**
   * @param {Cell} cell
   * @param {number} at
   * @param {number} largest
   * @returns {HTMLElement}
   */
  cell(cell, at, largest) {
    const {kind} = this.data.columns[at];
    const node = element("td", {className: kind},
                         kind === "time" && cell ? element("button", {
                           type: "button",
                           title: "Show in the timeline",
                           onclick: () => this.goToMoment(figureOf(cell)),
                         },
                                                           textOf(cell)) :
                                                   textOf(cell));

    node.classList.toggle("unbroken", textOf(cell).length <= UNBROKEN_LENGTH);
    if (at === this.measured) {
      node.classList.add("measured");
      node.style.setProperty("--share", `${100 * Math.max(0, figureOf(cell)) / largest || 0}%`);
    }
    return node;
  }

  fill() {
    const largest =
        this.measured < 0 ? 0 : Math.max(...this.rows.map(row => figureOf(row[this.measured])));
    const rows =
        this.rows.slice(0, this.all ? undefined : FIRST_ROWS)
            .map(row => element("tr", {}, ...row.map((cell, at) => this.cell(cell, at, largest))));

    if (!rows.length)
      rows.push(element(
          "tr", {}, element("td", {className: "text quiet", colSpan: this.heads.length}, "None")));
    this.body.replaceChildren(...rows);
    this.more.textContent = this.all ? "Show fewer" : `Show all ${count(this.rows.length)}`;
  }
}

/**
 * @param {ViewData[]} views
 * @param {(time: number) => void} goToMoment
 */
function showViews(views, goToMoment) {
  const tabs = views.map((view, at) => element("button", {
                           type: "button",
                           id: `tab-${view.name}`,
                           className: view.needs ? "unrecorded" : "",
                           role: "tab",
                           onclick: () => open(at),
                         },
                                               view.name));
  let current = Math.max(0, views.findIndex(view => !view.needs)), filter = "";

  /** @param {number} at */
  function open(at) {
    const view = views[at];

    current = at;
    tabs.forEach((tab, place) => {
      tab.setAttribute("aria-selected", String(place === at));
      tab.tabIndex = place === at ? 0 : -1;
    });
    $("#view").setAttribute("aria-labelledby", tabs[at].id);
    $("#view").replaceChildren(
        view.needs ?
            element("p", {className: "missing"}, "This trace lacks the events. Record with ",
                    element("code", {}, visible(view.needs)), ".") :
            "",
        element("div", {className: "tables"},
                ...view.tables.map(table => new Table(table, filter, goToMoment).node)),
        ...view.notes.map(note => element("p", {className: "note"}, visible(note))));
  }

  $("#views").hidden = $("nav [href='#views']").hidden = !views.length;
  if (!views.length)
    return;
  $("#tabs").append(...tabs);
  $("#tabs").addEventListener("keydown", event => {
    const step = {ArrowLeft: views.length - 1, ArrowRight: 1}[event.key];

    if (!step)
      return;
    open((current + step) % views.length);
    tabs[current].focus();
  });
  onSearch("#row-filter", text => {
    filter = text;
    open(current);
  });
  open(current);
}
