// Draws one metric against the varied setting, with a line for each strategy.
(() => {
  "use strict";

  /**
   * @typedef {{name: string, values: (number | null)[], texts: string[], failed: boolean[], tip: number}} Line
   * @typedef {{path: string, metric: string, unit: keyof Herdlab["format"], height: number,
   *   labels: string[], x: number[], lines: Line[], failure: string}} Lines
   */

  /**
   * Draws each point, hollow if it failed, and a rule at each tipping point.
   * @param {Plot} plot
   * @param {Lines} data
   */
  function drawMarks(plot, { x, lines }) {
    const { ctx, bbox } = plot;
    const px = uPlot.pxRatio;
    const roomy = bbox.width / x.length > 9 * px;
    for (const tip of new Set(lines.map((line) => line.tip).filter(Boolean))) {
      const at = plot.valToPos((x[tip - 1] + x[tip]) / 2, "x", true);
      herdlab.rule(plot, at, bbox.top, at, bbox.top + bbox.height);
      const names = lines.filter((line) => line.tip === tip).map((line) => line.name);
      const text = names.length > 1 ? `${names.length} strategies tip` : `${names[0]} tips`;
      [-8, 6, 20].some((shift) => herdlab.label(plot, text, at, bbox.top + shift * px, { colour: "text", align: "center" }));
    }
    ctx.save();
    ctx.setLineDash([]);
    ctx.lineWidth = 1.5 * px;
    lines.forEach((line, n) => line.values.forEach((value, i) => {
      if (value == null || !(roomy || line.failed[i])) return;
      ctx.strokeStyle = herdlab.colour(herdlab.line(n).colour);
      ctx.fillStyle = line.failed[i] ? herdlab.colour("page") : ctx.strokeStyle;
      ctx.beginPath();
      ctx.arc(plot.valToPos(x[i], "x", true), plot.valToPos(value, "y", true), (line.failed[i] ? 3.5 : 2) * px, 0, 2 * Math.PI);
      ctx.fill();
      ctx.stroke();
    }));
    ctx.restore();
  }

  /**
   * Returns those of the values that have room for their labels.
   * @param {Plot} plot
   * @param {Lines} data
   */
  function ticks(plot, { x, labels }) {
    const room = (16 + 6.5 * Math.max(...labels.map((label) => label.length))) * (x[x.length - 1] - x[0]) / (plot.width - 80);
    let last = -Infinity;
    return x.filter((at) => {
      if (at - last < room) return false;
      last = at;
      return true;
    });
  }

  /**
   * Starts the scale at zero, unless every share is close to 100%.
   * @param {Lines} data
   * @param {number} low
   * @param {number} high
   * @returns {[number, number]}
   */
  function range({ unit }, low, high) {
    if (unit !== "percent" || high < 0.5) return [0, 1.08 * high || 1];
    const bottom = low > 0.8 ? Math.min(1 - 1.2 * (1 - low), 0.99) : 0;
    return [bottom, 1 + 0.02 * (1 - bottom)];
  }

  herdlab.charts.sweep = (into, /** @type {Lines} */ data) => {
    const { x, labels, lines } = data;
    const legend = herdlab.legend(into, lines.map((line, n) => [herdlab.line(n).colour, line.name, "line"]));
    const readings = [...legend.children].map((key, n) => {
      const [on = 1, off = 0] = herdlab.line(n).dash;
      const { style } = /** @type {HTMLElement} */ (key.firstChild);
      style.setProperty("--on", `${on}px`);
      style.setProperty("--period", `${on + off}px`);
      return herdlab.add(key, "b");
    });
    if (lines.some((line) => line.failed.some((failed, i) => failed && line.values[i] != null))) {
      legend.append(...herdlab.legend(into, [["muted", data.failure, "hollow"]]).children);
    }
    const body = herdlab.add(into, "div", "body");
    const readout = herdlab.add(body, "div", "readout");
    const read = (/** @type {Plot} */ { cursor: { idx } }) => {
      readout.textContent = idx == null ? "" : labels[idx];
      readings.forEach((reading, n) => (reading.textContent = idx == null ? "" : lines[n].texts[idx]));
    };
    const margin = (x[x.length - 1] - x[0]) / 50;
    herdlab.plot(body, {
      height: data.height,
      padding: [22, 18, 0, 0],
      cursor: { y: false, drag: { x: false }, points: { show: false }, sync: { key: "sweep" } },
      scales: {
        x: { time: false, range: [x[0] - margin, x[x.length - 1] + margin] },
        y: { range: (_, low, high) => range(data, low, high) },
      },
      axes: [
        herdlab.axis((at) => labels[x.indexOf(at)], { size: 24, label: data.path, splits: (plot) => ticks(plot, data) }),
        herdlab.axis(herdlab.format[data.unit], { size: 56 }),
      ],
      series: [{}, ...lines.map((_, n) => ({
        stroke: () => herdlab.colour(herdlab.line(n).colour),
        dash: herdlab.line(n).dash.map((length) => length * uPlot.pxRatio),
        width: 2,
        points: { show: false },
      }))],
      hooks: { draw: [(plot) => drawMarks(plot, data)], setCursor: [read] },
    }, [x, ...lines.map((line) => line.values)], `${data.metric} against ${data.path}, for each strategy. The figures are in a table below.`);
  };
})();
