import { make } from "./page.js";

const { add } = herdlab;

/**
 * Shows a run's figures as a table, and says which seeds they come from.
 * @param {HTMLElement} into
 * @param {import("./types").View} view
 */
export function showFigures(into, view) {
  // The holder stays, so that it keeps its focus and its scroll.
  const holder = into.firstElementChild ?? make(into, "div", { className: "table", tabIndex: 0 });
  holder.replaceChildren();
  const table = add(holder, "table");
  add(table, "caption", "", `All calls of ${view.seeds}`);
  const head = add(add(table, "thead"), "tr");
  make(head, "th", { scope: "col", textContent: view.subject });
  for (const { metric, about } of view.columns) {
    add(make(head, "th", { scope: "col", className: "number", textContent: metric }), "small", "", about);
  }
  const body = add(table, "tbody");
  for (const { name, about, figures } of view.rows) {
    const row = add(body, "tr");
    make(row, "th", { scope: "row", textContent: name, title: about });
    figures.forEach(({ text, number }, i) => {
      const cell = add(row, "td", "number", text);
      cell.classList.toggle("bad", text === "never");
      cell.classList.toggle("success", view.columns[i].metric === "success");
      const whole = view.columns[i].share ? 1 : Math.max(...view.rows.map((other) => other.figures[i].number ?? 0));
      const bar = add(cell, "span", number ? "bar" : "bar empty");
      bar.style.setProperty("--share", String(number ? number / whole : 0));
    });
  }
}
