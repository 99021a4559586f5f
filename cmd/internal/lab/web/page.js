// What every page of the lab needs: its elements, the API and the learner's progress.

/**
 * Returns an element that the page is known to have.
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [type]
 * @returns {T}
 */
export function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof (type ?? HTMLElement))) throw new Error(`the page has no #${id}`);
  return /** @type {T} */ (element);
}

/**
 * Appends an element with the given properties.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {Element} parent
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @returns {HTMLElementTagNameMap[K]}
 */
export function make(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

/**
 * Asks the lab for a run. Aborting the signal stops the simulation too.
 * @param {string} path
 * @param {URLSearchParams} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function post(path, body, signal) {
  const response = await fetch(path, { method: "POST", body, signal }).catch(() => {
    throw new Error("the lab does not answer; is herdlab lab still running?");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

/**
 * Says why there is no run or, given nothing, takes that away.
 * @param {unknown} [error]
 */
export function showProblem(error) {
  const problem = find("problem");
  problem.hidden = !error;
  problem.replaceChildren();
  if (!(error instanceof Error)) return;
  herdlab.add(problem, "strong", "", "This did not run");
  herdlab.add(problem, "p", "", error.message[0].toUpperCase() + error.message.slice(1));
}

/** @param {string} lesson */
export const isDone = (lesson) => localStorage.getItem(`herdlab-lesson-${lesson}`) !== null;

/** @param {string} lesson */
export const markDone = (lesson) => localStorage.setItem(`herdlab-lesson-${lesson}`, "done");
