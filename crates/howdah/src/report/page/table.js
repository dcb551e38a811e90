// A table that sorts, and holds one page of its rows in the document however many it has.
//
// A column has a `title` and a `value` to sort by. It may have `show` to draw a cell, a `kind` for its alignment, and
// `optional` to be left out when no row has a value.
class Table {
  constructor(section, pageSize, columns) {
    Object.assign(this, { pageSize, columns, page: 0, order: null, descending: false });
    this.table = element("table");
    this.pager = element("div", { className: "pager" });
    section.append(element("div", { className: "scroll" }, this.table), this.pager);
  }

  show(rows, isChosen = () => false) {
    Object.assign(this, { rows, isChosen });
    this.draw();
  }

  draw() {
    const { rows, order, pageSize } = this;
    const columns = this.columns.filter((column) => !column.optional || rows.some(column.value));
    const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0) * (this.descending ? -1 : 1);
    const sorted = order ? [...rows].sort((a, b) => compare(order.value(a), order.value(b))) : rows;
    this.page = Math.max(0, Math.min(this.page, Math.ceil(rows.length / pageSize) - 1));
    const [first, last] = [this.page * pageSize, Math.min(rows.length, (this.page + 1) * pageSize)];

    const cell = (row, column) => element("td", { className: column.kind ?? "" }, (column.show ?? column.value)(row));
    const line = (row) =>
      element("tr", { className: this.isChosen(row) ? "chosen" : "" }, ...columns.map((column) => cell(row, column)));
    update(
      this.table,
      element("thead", {}, element("tr", {}, ...columns.map((column) => this.heading(column)))),
      element("tbody", {}, ...sorted.slice(first, last).map(line)),
    );
    this.pager.hidden = rows.length > 0 && rows.length <= pageSize;
    update(
      this.pager,
      span("faint", rows.length ? `${count(first + 1)} to ${count(last)} of ${count(rows.length)}` : "None"),
      ...(rows.length ? [this.turner("Previous", -1, first === 0), this.turner("Next", 1, last === rows.length)] : []),
    );
  }

  heading(column) {
    const onclick = () => {
      // Of numbers, the largest are the ones that people look for.
      this.descending = this.order === column ? !this.descending : !column.kind;
      Object.assign(this, { order: column, page: 0 }).draw();
    };
    const ariaSort = this.order !== column ? null : this.descending ? "descending" : "ascending";
    const button = element("button", { type: "button", onclick }, column.title);
    return element("th", { className: column.kind ?? "", ariaSort }, button);
  }

  turner(text, step, disabled) {
    const onclick = () => Object.assign(this, { page: this.page + step }).draw();
    return element("button", { type: "button", disabled, onclick }, text);
  }
}

