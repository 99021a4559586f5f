// The replay: the same calls under each strategy, side by side, on one clock.
import { drawLanes, kinds, shape } from "./lanes.js";
import { make } from "./page.js";

const { add } = herdlab;

/** How long a replay takes to play, in milliseconds, whatever time it covers. */
const playingTime = 7000;
/** The positions of the clock's slider. */
const steps = 200;

export class Player {
  /** @type {import("./types").View | undefined} */
  #view;
  /** @type {ReturnType<typeof drawLanes>[]} */
  #drawings = [];
  /** How much has been played, from 0 to 1. */
  #progress = 1;
  #frame = 0;
  #chosen = { track: 0, lane: -1 };
  #width = 0;

  /** @param {HTMLElement} into */
  constructor(into) {
    into.classList.add("replay");
    const controls = add(into, "div", "transport");
    this.button = make(controls, "button", { className: "button", type: "button", textContent: "Play" });
    this.clock = make(controls, "input", { type: "range", max: String(steps), ariaLabel: "Time in the replay" });
    this.time = add(controls, "span", "time");
    this.legend = add(into, "div", "legend");
    this.tracks = add(into, "div", "tracks");
    this.story = make(into, "div", { className: "story", ariaLive: "polite" });

    this.button.addEventListener("click", () => (this.#frame ? this.pause() : this.play()));
    this.clock.addEventListener("input", () => {
      this.pause();
      this.#seek(this.clock.valueAsNumber / steps);
    });
    new ResizeObserver(() => {
      if (this.tracks.clientWidth !== this.#width) requestAnimationFrame(() => this.#draw());
    }).observe(this.tracks);
  }

  /**
   * Shows another run, and keeps the clock and the chosen lane where they are.
   * @param {import("./types").View} view
   */
  show(view) {
    this.#view = view;
    const { tracks } = view.replay;
    this.legend.replaceChildren();
    const present = new Set(tracks.flatMap(({ lanes }) => lanes.flatMap(({ marks }) => marks.map(({ kind }) => kind))));
    for (const [kind, { label, sign }] of Object.entries(kinds).reverse()) {
      if (present.has(kind)) this.#addKey(label, `${sign ? "sign" : "span"} is-${kind}`, sign ? `M8 8${sign(3.6)}` : "M0 8H16");
    }
    if (tracks.some(({ breakers }) => breakers.length)) this.#addKey("breakers open", "breaker", "M1 1H15V15H1z");

    // Tracks that are already there stay, so that one with the focus keeps it.
    while (this.tracks.children.length > tracks.length) this.tracks.lastElementChild?.remove();
    while (this.tracks.children.length < tracks.length) this.#addTrack(this.tracks.children.length);
    this.tracks.dataset.count = String(tracks.length);
    this.#draw();
  }

  play() {
    this.pause();
    const start = performance.now() - (this.#progress % 1) * playingTime;
    const advance = () => {
      this.#seek(Math.min((performance.now() - start) / playingTime, 1));
      if (this.#progress < 1) this.#frame = requestAnimationFrame(advance);
      else this.pause();
    };
    this.button.textContent = "Pause";
    advance();
  }

  pause() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    this.button.textContent = "Play";
  }

  /** @type {(label: string, className: string, d: string) => void} */
  #addKey(label, className, d) {
    const key = add(this.legend, "span");
    shape(shape(key, "svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }), "path", { class: className, d });
    key.append(label);
  }

  /** @param {number} index */
  #addTrack(index) {
    const track = make(this.tracks, "div", { className: "track", tabIndex: 0, role: "group" });
    track.addEventListener("click", (event) => this.#choose(index, this.#drawings[index].laneAt(event)));
    track.addEventListener("focus", () => this.#choose(index, this.#chosen.lane));
    track.addEventListener("keydown", (event) => {
      const { lane } = this.#chosen;
      const last = (this.#view?.replay.tracks[index].lanes.length ?? 0) - 1;
      const next = { ArrowDown: Math.min(lane + 1, last), ArrowUp: Math.max(lane - 1, 0), Home: 0, End: last, Escape: -1 }[event.key];
      if (next === undefined) return;
      event.preventDefault();
      this.#choose(index, next);
    });
  }

  #draw() {
    const view = this.#view;
    this.#width = this.tracks.clientWidth;
    if (!view || !this.#width) return;
    // The tracks are equally wide. Measuring before anything changes keeps the page from scrolling.
    const width = this.tracks.children[0].clientWidth;
    this.#drawings = view.replay.tracks.map((track, i) => {
      const element = this.tracks.children[i];
      element.replaceChildren();
      const heading = add(element, "h3", "", track.name);
      heading.title = view.rows[i].about;
      add(add(heading, "span", "", view.rows[i].figures[0].text), "small", "", ` ${view.columns[0].metric}`);
      element.ariaLabel = `${track.name}: ${track.lanes.length} calls. The up and down arrows tell each one's story.`;
      return drawLanes(element, width, view.replay, track);
    });
    this.#seek(this.#progress);
    this.#choose(this.#chosen.track, this.#chosen.lane);
  }

  /** @param {number} progress */
  #seek(progress) {
    if (!this.#view) return;
    const { from, to } = this.#view.replay;
    const time = progress < 1 ? from + progress * (to - from) : to;
    this.#progress = progress;
    this.clock.value = String(Math.round(progress * steps));
    this.time.textContent = this.clock.ariaValueText = `${time.toFixed(2)}s`;
    for (const drawing of this.#drawings) drawing.reveal(time);
  }

  /** @type {(track: number, lane: number) => void} */
  #choose(track, lane) {
    const replay = this.#view?.replay;
    const story = replay?.tracks[track]?.lanes[lane]?.story;
    this.#chosen = { track, lane: story ? lane : -1 };
    for (const drawing of this.#drawings) drawing.choose(this.#chosen.lane);
    this.story.replaceChildren();
    if (!story) {
      add(this.story, "p", "muted", `${replay?.sample} Click a lane, or use the arrow keys, for its story.`);
      return;
    }
    // The story floats over the panels, on the side away from its own.
    const { left, right } = this.tracks.children[track].getBoundingClientRect();
    const all = this.tracks.getBoundingClientRect();
    this.story.classList.toggle("left", left - all.left > all.right - right + 1);
    const heading = add(this.story, "h3", "", `${replay.tracks[track].name}, ${story.title}`);
    make(heading, "button", { type: "button", textContent: "×", ariaLabel: "Close the story", onclick: () => this.#choose(track, -1) });
    const list = add(this.story, "ol");
    for (const { at, text } of story.steps) {
      const item = add(list, "li");
      add(item, "time", "", `${at.toFixed(3)} s`);
      item.append(text);
    }
  }
}
