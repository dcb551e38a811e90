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

  sorted() {
    const { rows, order } = this;
    const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0) * (this.descending ? -1 : 1);
    return order ? [...rows].sort((a, b) => compare(order.value(a), order.value(b))) : rows;
  }

  // Turns to the page of the chosen row, and returns that row's element.
  turnToChosen() {
    const place = this.sorted().findIndex(this.isChosen);
    if (place >= 0) Object.assign(this, { page: Math.floor(place / this.pageSize) }).draw();
    return this.table.querySelector(".chosen");
  }

  draw() {
    const { rows, pageSize } = this;
    const columns = this.columns.filter((column) => !column.optional || rows.some(column.value));
    this.page = Math.max(0, Math.min(this.page, Math.ceil(rows.length / pageSize) - 1));
    const [first, last] = [this.page * pageSize, Math.min(rows.length, (this.page + 1) * pageSize)];

    const cell = (row, column) => element("td", { className: column.kind ?? "" }, (column.show ?? column.value)(row));
    const line = (row) => {
      const made = element("tr", {}, ...columns.map((column) => cell(row, column)));
      return this.isChosen(row) ? keyed("chosen", Object.assign(made, { className: "chosen", tabIndex: -1 })) : made;
    };
    update(
      this.table,
      element("thead", {}, element("tr", {}, ...columns.map((column) => this.heading(column)))),
      element("tbody", {}, ...this.sorted().slice(first, last).map(line)),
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
    return element("th", { className: column.kind ?? "", ariaSort }, button(column.title, { onclick }, column.title));
  }

  // A button that is truly disabled would drop the focus on the last page.
  turner(text, step, isLast) {
    const onclick = () => Object.assign(this, { page: this.page + step }).draw();
    return button(text, { ariaDisabled: isLast ? "true" : null, onclick }, text);
  }
}
