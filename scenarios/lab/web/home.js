// The list of lessons ticks off those that have been run in this browser.
import { isDone } from "./page.js";

for (const card of document.querySelectorAll("a[data-lesson]")) {
  if (isDone(card.getAttribute("data-lesson") ?? "")) herdlab.add(card, "span", "done", "✓ done");
}
