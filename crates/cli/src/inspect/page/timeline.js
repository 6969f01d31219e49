// Pressure and register contents along one trace. Only the part in view is drawn.

const timeline = {
  GUTTER: 58,
  ROW: 13,
  HEADING: 19,
  CHART: 34,
  CLASSES: ["integer", "float", "vector"],
  MARKERS: { move: "m0 -4l4 4l-4 4l-4 -4z", spill: "m-4.5 -4h9l-4.5 8z", reload: "m-4.5 4h9l-4.5 -8z" },
  panel: byId("timeline"),

  // Lays the current trace out as one line of instructions.
  load() {
    this.blocks = fn.traces[state.trace].blocks;
    this.insts = this.blocks.flatMap(instsOf);
    // Pixels per instruction. A short trace fills the panel.
    this.step = Math.min(88, Math.max(22, (this.panel.clientWidth - this.GUTTER - 40) / this.insts.length));
    this.position = new Map(this.insts.map((inst, index) => [inst, index]));
    this.peaks = [0, 1, 2].map((kind) => largest(this.insts.map((inst) => fn.pressure[inst][kind])));
    this.sides = fn.sides.map((side) => this.joinStays(side));
    this.image = svg("svg", {});
    this.track = html("div", {}, this.image);
    replace(this.panel, [this.track]);
    this.panel.scrollLeft = 0;
  },

  // Each register's stays, joined across block boundaries, in half instructions along the trace.
  joinStays(side) {
    const lanes = new Map();
    const lane = (reg) => lanes.get(reg) ?? lanes.set(reg, []).get(reg);
    for (const block of this.blocks) {
      const shift = 2 * (this.position.get(block.first) - block.first);
      for (const [reg, value, start, end] of side.stays[block.id].toSorted((a, b) => a[2] - b[2])) {
        const last = lane(reg).at(-1);
        if (last?.value === value && last.end === start + shift) last.end = end + shift;
        else lane(reg).push({ value, start: start + shift, end: end + shift });
      }
    }
    return { side, lanes: [...lanes].sort((a, b) => a[0] - b[0]) };
  },

  draw() {
    const width = this.panel.clientWidth;
    const left = this.panel.scrollLeft;
    const first = Math.floor(left / this.step);
    const view = {
      width,
      x: (position) => this.GUTTER + position * this.step - left,
      insts: this.insts.slice(first, first + Math.ceil(width / this.step) + 1),
      first,
      y: this.HEADING,
      // From back to front.
      stripes: [],
      shapes: [],
      labels: [],
    };
    this.peaks.forEach((peak, kind) => peak > 0 && this.drawPressure(view, kind, peak));
    for (const side of this.sides) this.drawSide(view, side);
    const height = view.y + 4;
    const gutter = svg("rect", { class: "gutter", width: this.GUTTER - 5, height });
    this.track.style.width = `${Math.max(width, this.GUTTER + this.insts.length * this.step + 20)}px`;
    filled(this.image, { width, height, class: state.value === null ? "" : "has-value" }, []);
    replace(this.image, [view.stripes, this.columns(view, height), view.shapes, gutter, view.labels]);
  },

  columns(view, height) {
    return view.insts.map((inst, index) => {
      const x = view.x(view.first + index);
      const block = fn.blockOf[inst];
      const column = { x, y: this.HEADING, width: this.step, height: height - this.HEADING };
      const shapes = [];
      if (fn.insts[inst][2] > 0) shapes.push(svg("rect", { ...column, class: "clobber" }));
      if (inst === state.inst) view.shapes.push(svg("rect", { ...column, class: "focus" }));
      if (inst === block.first || index === 0) {
        const [start, width] = [view.x(this.position.get(block.first)), block.count * this.step];
        const name = `b${block.id}`;
        const title = svg("title", {}, `block${block.id}, frequency ${figure(block.frequency)}`);
        shapes.push(
          svg("rect", { class: "band", x: start, width, height: this.HEADING - 2, "data-inst": block.first }, title),
          svg("line", { class: "boundary", x1: start, x2: start, y2: height }),
          this.fitting(name, start, start + width, this.HEADING / 2),
        );
      }
      return shapes;
    });
  },

  // A label between two positions, kept in view, or nothing if there is no room for it.
  fitting(text, from, to, y) {
    const x = Math.max(from + 4, this.GUTTER);
    return to - x >= text.length * 6.1 ? svg("text", { x, y }, text) : [];
  },

  heading(view, title, remark) {
    const note = svg("tspan", { dx: 8, style: "font-weight:normal" }, remark);
    view.labels.push(svg("text", { class: "title", x: 6, y: view.y + this.HEADING / 2 + 1 }, title, note));
    view.y += this.HEADING;
  },

  drawPressure(view, kind, peak) {
    const capacity = fn.capacity[kind];
    this.heading(view, "Pressure", `${this.CLASSES[kind]} values live: at most ${peak}, for ${counted(capacity, "register")}`);
    const floor = view.y + this.CHART;
    const y = (count) => floor - (this.CHART * count) / Math.max(peak, capacity);
    const steps = view.insts.map((inst) => `V${y(fn.pressure[inst][kind])}h${this.step}`);
    view.shapes.push(
      svg("path", { class: "pressure", d: `M${view.x(view.first)} ${floor}${steps.join("")}V${floor}z` }),
      svg("line", { class: "capacity", x2: view.width, y1: y(capacity), y2: y(capacity) }),
    );
    view.labels.push(this.rowLabel(String(capacity), y(capacity) + 3));
    view.y = floor + 2;
  },

  rowLabel(text, y) {
    return svg("text", { class: "faint", x: this.GUTTER - 9, y, "text-anchor": "end" }, text);
  },

  drawSide(view, { side, lanes }) {
    this.heading(view, side.name, `${counted(lanes.length, "register")} in use`);
    const middles = new Map();
    for (const [reg, stays] of lanes) {
      const y = view.y;
      middles.set(reg, y + this.ROW / 2);
      if (middles.size % 2) view.stripes.push(svg("rect", { class: "stripe", y, width: view.width, height: this.ROW }));
      view.labels.push(this.rowLabel(placeName(reg), middles.get(reg)));
      for (const { value, start, end } of stays) {
        const [from, to] = [Math.max(0, view.x(start / 2)), Math.min(view.width, view.x(end / 2))];
        if (from >= to) continue;
        const bar = svg("rect", { x: from, y: y + 1, width: Math.max(1, to - from - 1), height: this.ROW - 2, rx: 2 });
        // The label makes way for the marker of a store straight after the def.
        const stores = (after) => side.editsAt.get(this.insts[(start >> 1) + 1 - after])?.some((edit) => edit.after === after && edit.from === reg);
        const stored = start % 2 && (stores(0) || stores(1));
        const label = this.fitting(`v${value}`, view.x((start + (stored ? 1 : 0)) / 2) + 2, to, middles.get(reg));
        const parts = [svg("title", {}, `v${value} in ${placeName(reg)}`), bar, label];
        view.shapes.push(svg("g", { class: `stay${selected(value)}`, style: hue(value), "data-value": value }, parts));
      }
      view.y += this.ROW;
    }
    view.insts.forEach((inst, index) => {
      for (const { after, kind, from, to, value } of side.editsAt.get(inst) ?? []) {
        const y = middles.get(to) ?? middles.get(from);
        if (y === undefined) continue;
        const d = `M${view.x(view.first + index + after)} ${y}${this.MARKERS[kind]}`;
        const title = svg("title", {}, `${kind} ${placeName(from)} → ${placeName(to)}`);
        view.shapes.push(svg("path", { d, class: `marker ${kind}${selected(value)}`, "data-value": value, "data-inst": inst }, title));
      }
    });
  },

  zoom(factor) {
    const position = this.panel.scrollLeft / this.step;
    this.step = Math.min(88, Math.max(2.75, this.step * factor));
    this.draw();
    this.panel.scrollLeft = position * this.step;
  },

  show(inst) {
    reveal(this.panel, "scrollLeft", "clientWidth", this.GUTTER + this.position.get(inst) * this.step, this.GUTTER);
  },
};
