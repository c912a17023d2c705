// SPDX-License-Identifier: MIT
// A table. A cell is null, a text, or a figure as [what is shown, what sorts].
"use strict";

const FIRST_ROWS = 15;
const MORE_ROWS = 500;
const UNBROKEN_LENGTH = 24;  // of a name or an address, which must not wrap

/**
 * @param {Cell} cell
 * @returns {string}
 */
const cellText = cell => (cell === null ? "" : visible(Array.isArray(cell) ? cell[0] : cell));
/**
 * @param {Cell} cell
 * @returns {number}
 */
const figureOf = cell => (Array.isArray(cell) ? cell[1] : -Infinity);

/**
 * @param {Column} column
 * @returns {boolean}
 */
const isAmount = ({kind}) => kind === "amount" || kind === "length";

/**
 * The column that gets bars: the one that the rows come sorted by, or a histogram's counts.
 * @param {TableData} table
 * @returns {number}
 */
function leadingColumn(table) {
  const amounts = [...table.columns.keys()].filter(at => isAmount(table.columns[at]));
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
   * @param {Moves} moves
   */
  constructor(data, moves) {
    this.data = data;
    this.moves = moves;
    this.measured = leadingColumn(data);
    this.limit = FIRST_ROWS;
    this.body = element("tbody", {});
    this.heads = data.columns.map(
        column => element("th", {className: column.kind, scope: "col"},
                          button(visible(column.title), () => this.sortBy(column))));
    this.heads[this.measured]?.classList.add("measured");
    this.more = button("", () => this.unfold());
    this.warning = element("p", {className: "note cut", hidden: data.total <= data.rows.length},
                           `This page holds only the first ${count(data.rows.length)} of ` +
                               `${count(data.total)} rows, and cannot sort or search the rest. ` +
                               "rubato report --format json has them all.");
    this.node = element(
        "div", {className: data.total > 1 ? "table" : "table summary"},
        element("h3", {}, visible(data.title)), this.warning,
        element("table", {}, element("thead", {}, element("tr", {}, ...this.heads)), this.body),
        this.more);
  }

  /** @returns {string} A column's key, after a minus if the largest come first. */
  get order() {
    return address.get(`sort.${this.data.name}`);
  }

  /** @param {Column} column */
  sortBy(column) {
    const [first, second] = isAmount(column) ? ["-", ""] : ["", "-"];

    address.go({
      [`sort.${this.data.name}`]: (this.order === first + column.key ? second : first) + column.key
    });
  }

  /** @param {string} filter */
  update(filter) {
    const {columns, rows} = this.data, sign = this.order.startsWith("-") ? -1 : 1;
    const at = columns.findIndex(({key}) => key === this.order.replace(/^-/, ""));
    /** @type {(a: Cell, b: Cell) => number} */
    const compare = columns[at]?.kind === "text" ?
        (a, b) => cellText(a).localeCompare(cellText(b)) :
        (a, b) => figureOf(a) - figureOf(b) || 0;

    if (this.state === `${this.order} ${filter}`)
      return;
    this.state = `${this.order} ${filter}`;
    this.rows = rows.filter(row => !filter ||
                                row.some(cell => cellText(cell).toLowerCase().includes(filter)));
    if (at >= 0)
      this.rows.sort((a, b) => Number(a[at] === null) - Number(b[at] === null) ||
                         sign * compare(a[at], b[at]));
    for (const head of this.heads)
      head.removeAttribute("aria-sort");
    this.heads[at]?.setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
    this.warning.classList.toggle("urgent", at >= 0 || Boolean(filter));
    this.fill();
  }

  unfold() {
    this.limit = this.limit < this.rows.length ? this.limit + MORE_ROWS : FIRST_ROWS;
    this.fill();
  }

  /**
   * @param {Cell[]} row
   * @param {number} time
   */
  visit(row, time) {
    const {columns} = this.data;
    const lengths = row.filter((_, at) => columns[at].kind === "length").map(figureOf);
    const task = ["tid", "pid"]
                     .map(key => columns.findIndex(column => column.key === key))
                     .find(at => at >= 0);

    this.moves.visitMoment(time, figureOf(row[task]), lengths);
  }

  /**
   * @param {Cell[]} row
   * @param {number} at
   * @param {number} largest
   * @returns {HTMLElement}
   */
  cell(row, at, largest) {
    const {kind} = this.data.columns[at], cell = row[at], text = cellText(cell);
    const leads = kind === "time" && cell;
    const node = element("td", {className: kind},
                         leads ? button(text, () => this.visit(row, figureOf(cell))) : text);

    if (leads)
      node.title = "Show in the timeline";
    if (kind === "length" && cell)
      node.title = `${count(figureOf(cell))} ns`;
    node.classList.toggle("unbroken", text.length <= UNBROKEN_LENGTH);
    if (at === this.measured) {
      node.classList.add("measured");
      node.style.setProperty("--share", `${100 * Math.max(0, figureOf(cell)) / largest || 0}%`);
    }
    return node;
  }

  fill() {
    const largest =
        this.rows.reduce((most, row) => Math.max(most, figureOf(row[this.measured])), 0);
    const isShort = this.data.whole || this.rows.length <= FIRST_ROWS + 3;
    const rows =
        this.rows.slice(0, isShort ? undefined : this.limit)
            .map(row => element("tr", {}, ...row.map((_, at) => this.cell(row, at, largest))));
    const rest = this.rows.length - rows.length;

    if (!rows.length)
      rows.push(element(
          "tr", {}, element("td", {className: "text quiet", colSpan: this.heads.length}, "None")));
    this.body.replaceChildren(...rows);
    this.more.hidden = Boolean(isShort);
    this.more.textContent = rest ? `Show more, of ${count(this.rows.length)}` : "Show fewer";
  }
}
