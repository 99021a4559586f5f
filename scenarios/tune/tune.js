// Draws success against load for every candidate, with the frontier and the named strategies.
(() => {
  "use strict";

  /** @typedef {{name: string, amplification: number, success: number, kind: keyof kinds, frontier?: boolean}} Dot */

  const kinds = {
    tried: { colour: "peak", radius: 2.5, label: "misses an expectation somewhere" },
    meets: { colour: "first", radius: 2.5, label: "meets them all" },
    named: { colour: "text", radius: 4.5, label: "named strategy" },
    chosen: { colour: "retry", radius: 7, label: "the choice" },
  };

  /**
   * @param {Plot} plot
   * @param {Dot} dot
   * @param {boolean} onCanvas
   */
  const place = (plot, dot, onCanvas) => ({ x: plot.valToPos(dot.amplification, "x", onCanvas), y: plot.valToPos(dot.success, "y", onCanvas) });

  /**
   * @param {Plot} plot
   * @param {Dot[]} dots
   */
  function draw(plot, dots) {
    const { ctx, bbox } = plot;
    const px = uPlot.pxRatio;
    const shown = dots.map((dot) => ({ ...dot, ...place(plot, dot, true) }))
      .filter(({ x, y }) => x >= bbox.left && x <= bbox.left + bbox.width && y >= bbox.top && y <= bbox.top + bbox.height);
    /** @param {keyof kinds} kind */
    const paint = (kind) => {
      const { colour, radius } = kinds[kind];
      Object.assign(ctx, { fillStyle: herdlab.colour(colour), strokeStyle: herdlab.colour("page"), lineWidth: 1.5 * px });
      for (const { x, y } of shown.filter((dot) => dot.kind === kind)) {
        ctx.beginPath();
        ctx.arc(x, y, radius * px, 0, 2 * Math.PI);
        ctx.fill();
        if (radius > 3) ctx.stroke();
      }
    };
    paint("tried");
    paint("meets");
    for (const { name, kind, x, y } of shown.filter((dot) => kinds[dot.kind].radius > 3).reverse()) {
      const chosen = kind === "chosen";
      const side = chosen || x > bbox.left + 0.85 * bbox.width ? -1 : 1;
      [-11, 12, -23, 24, -35].some((shift) => herdlab.label(plot, name, x + 7 * px * side, y + shift * px,
        { colour: chosen ? "retry-text" : "text", align: side > 0 ? "left" : "right", bold: true }));
    }
    paint("named");
    paint("chosen");
  }

  /**
   * Describes the dot under the cursor, if there is one.
   * @param {Plot} plot
   * @param {Dot[]} dots
   */
  function describe(plot, dots) {
    const { left = -99, top = -99 } = plot.cursor;
    let reach = 10;
    let text = "";
    for (const dot of dots) {
      const { x, y } = place(plot, dot, false);
      const distance = Math.hypot(x - left, y - top) - kinds[dot.kind].radius;
      if (left < 0 || distance > reach) continue;
      reach = distance;
      text = `${herdlab.format.percent(dot.success)} at ${herdlab.format.ratio(dot.amplification)}: ${dot.name}`;
    }
    return text;
  }

  herdlab.charts.search = (into, /** @type {Dot[]} */ dots) => {
    herdlab.legend(into, [
      ...Object.entries(kinds).filter(([kind]) => dots.some((dot) => dot.kind === kind))
        .map(([, { colour, label }]) => /** @type {[string, string]} */ ([colour, label])),
      ["muted", "the most success at each load", "line"],
    ]);
    const body = herdlab.add(into, "div", "body");
    const readout = herdlab.add(body, "div", "readout");
    const edge = dots.filter((dot) => dot.frontier).sort((a, b) => a.amplification - b.amplification);

    // Candidates far beyond every labelled dot would squeeze the part that matters.
    const labelled = dots.filter((dot) => dot.frontier || kinds[dot.kind].radius > 3);
    /** @param {number[]} values */
    const around = (values, room = 0.06) => {
      const [low, high] = [Math.min(...values), Math.max(...values)];
      const margin = room * (high - low) || 0.01;
      return [Math.max(low - margin, 0), high + margin];
    };
    const [left, right] = around(labelled.map((dot) => dot.amplification), 0.1);
    const [bottom, top] = around(labelled.map((dot) => dot.success));
    const blank = { paths: () => null, points: { show: false } };
    const gaps = edge.map(() => null);

    // The first and last points, of a series that is not drawn, give the ranges that a double click goes back to.
    herdlab.plot(body, {
      height: 400,
      padding: [24, 14, 0, 0],
      cursor: { x: false, y: false, points: { show: false }, drag: { x: true, y: true } },
      scales: { x: { time: false }, y: { range: (_, low, high) => [low, high], auto: (_, reset) => reset } },
      axes: [
        herdlab.axis(herdlab.format.ratio, { size: 22, label: "amplification: attempts per call" }),
        herdlab.axis((share) => (share > 1.00001 ? "" : herdlab.format.percent(share)), { size: 48, label: "success" }),
      ],
      series: [{}, blank, { stroke: () => herdlab.colour("muted"), width: 1.25, points: { show: false } }],
      hooks: { draw: [(plot) => draw(plot, dots)], setCursor: [(plot) => (readout.textContent = describe(plot, dots))] },
    }, [
      [left, ...edge.map((dot) => dot.amplification), right],
      [bottom, ...gaps, top],
      [null, ...edge.map((dot) => dot.success), null],
    ], "Success against attempts per call, for each candidate and each named strategy. The figures are in the tables below.");
  };
})();
