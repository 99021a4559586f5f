// A lesson: take the prediction, run the scenario, and explain what happened.
import { showFigures } from "./figures.js";
import { post, find, make, markDone, showProblem } from "./page.js";
import { Player } from "./replay.js";

const name = document.querySelector("main")?.dataset.lesson ?? "";
const form = find("predict", HTMLFormElement);
const player = new Player(find("replay"));

/**
 * Marks the choices, and says why the chosen one was right or wrong.
 * @param {import("./types").LessonResponse} lesson
 */
function mark({ right, why }) {
  const inputs = [...form.querySelectorAll("input")];
  const chosen = inputs.findIndex((input) => input.checked);
  const marking = find("marking");
  marking.replaceChildren();
  marking.className = chosen < 0 ? "notice" : chosen === right ? "notice good" : "notice warn";
  /** @type {(heading: string, index: number) => void} */
  const quote = (heading, index) => {
    herdlab.add(marking, "strong", "", heading);
    const line = herdlab.add(marking, "p");
    herdlab.add(line, "b").append(inputs[index].nextElementSibling?.cloneNode(true) ?? "");
    line.append(" ", why[index]);
  };
  if (chosen >= 0 && chosen !== right) quote("You predicted", chosen);
  quote(chosen === right ? "You were right" : "What happened", right);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    /** @type {import("./types").LessonResponse} */
    const lesson = await post(`/api/lessons/${name}`);
    showProblem();
    find("result").hidden = false;
    player.show(lesson);
    showFigures(find("figures"), lesson);
    mark(lesson);
    find("explanation").replaceChildren();
    for (const innerHTML of lesson.explanation) make(find("explanation"), "p", { innerHTML });
    herdlab.charts[find("chart").dataset.kind ?? ""]?.(find("chart"), lesson.charts);

    find("ran").focus({ preventScroll: true });
    find("ran").scrollIntoView();
    if (!matchMedia("(prefers-reduced-motion: reduce)").matches) player.play();
    markDone(name);
  } catch (error) {
    showProblem(error);
  } finally {
    form.ariaBusy = null;
  }
});
