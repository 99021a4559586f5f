// The list of lessons, with a tick on those that have been run in this browser.
import { drawLanes } from "./lanes.js";
import { post, find, isDone } from "./page.js";

for (const card of document.querySelectorAll("a[data-lesson]")) {
  if (isDone(card.getAttribute("data-lesson") ?? "")) herdlab.add(card, "span", "done", "✓ done");
}

// The picture is the replay of a real run.
/** @type {import("./types").PlaygroundResponse} */
const { replay } = await post("/api/playground", new URLSearchParams({ scenario: "thundering-herd", strategy: "backoff" }));
const picture = find("picture");
new ResizeObserver(() => {
  picture.replaceChildren();
  drawLanes(picture, picture.clientWidth, replay, replay.tracks[0]).reveal(replay.to);
}).observe(picture);
