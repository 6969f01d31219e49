// Pressure, and what each register and slot holds, along one trace. The allocators stand side by
// side and scroll together. Only the part in view is drawn.

const timeline = {
  GUTTER: 56,
  ROW: 12,
  HEADING: 16,
  CHART: 24,
  // The least distance between two markers in a lane.
  APART: 10,
  CLASSES: ["integer", "float", "vector"],
  MARKERS: {
    move: "m0 -4.5l4.5 4.5l-4.5 4.5l-4.5 -4.5z",
    spill: "m-4.5 -4h9l-4.5 8z",
    reload: "m-4.5 4h9l-4.5 -8z",
    stack: "m-3.5 -3.5h7v7h-7z",
  },
  panel: byId("timeline"),

  // The width that one allocator has for its instructions.
  get room() {
    return this.panel.clientWidth / fn.sides.length - this.GUTTER;
  },

  // Lays the current trace out as one line of instructions.
  load() {
    const trace = fn.traces[state.trace];
    this.insts = trace.blocks.flatMap((block) => block.insts);
    // Pixels per instruction. A short trace fills the panel.
    this.step = Math.min(88, Math.max(24, (this.room - 24) / this.insts.length));
    this.position = new Map(this.insts.map((inst, at) => [inst, at]));

    const sides = fn.sides.map((side) => {
      const charges = this.insts.flatMap((inst) => side.chargesAt.get(inst) ?? []);
      const [stays, busy] = [staysAlong(side, trace), new Set(charges.flatMap(({ from, to }) => [from, to]))];
      const reloads = new Map();
      for (const charge of charges) if (charge.kind === "reload") listAt(reloads, charge.value).push(charge);
      return { side, stays, busy, reloads, places: [...new Set([...stays.keys(), ...busy])] };
    });
    this.pressure = pressureOf(sides[0].stays, this.insts.length);
    this.peaks = this.pressure.map((live, kind) => [kind, largest(live)]).filter(([, peak]) => peak > 0);
    this.head = 2 * this.HEADING + this.peaks.length * (this.CHART + 2);
    // Both sides have the same registers in the same rows. Slots that the trace only keeps come last.
    const registers = [...new Set(sides.flatMap(({ places }) => places.filter((place) => !isSlot(place))))].sort((a, b) => a - b);
    this.sides = sides.map(({ side, stays, busy, reloads, places }) => {
      const slots = places.filter(isSlot).sort((a, b) => busy.has(b) - busy.has(a) || a - b);
      const about = `${counted(places.length - slots.length, "register")}, ${counted(slots.length, "slot")}`;
      return { side, stays, reloads, lanes: [...registers, ...slots], about: `cost ${figure(trace.costs[side.id])}, ${about}` };
    });
    this.image = svg("svg", {});
    this.track = html("div", {}, this.image);
    replace(this.panel, [this.track]);
    this.resize();
    this.panel.scrollTo(0, 0);
  },

  resize() {
    const height = this.head + largest(this.sides.map(({ lanes }) => lanes.length)) * this.ROW + 4;
    this.track.style.height = `${height}px`;
    const beyond = Math.max(0, this.insts.length * this.step + 24 - this.room);
    this.track.style.width = `calc(100% + ${Math.floor(beyond)}px)`;
  },

  draw() {
    this.resize();
    const { clientWidth, clientHeight: height, scrollLeft, scrollTop } = this.panel;
    const width = clientWidth / this.sides.length;
    const first = Math.floor(scrollLeft / this.step);
    const view = {
      width,
      height,
      first,
      insts: this.insts.slice(first, first + Math.ceil(this.room / this.step) + 1),
      x: (position) => this.GUTTER + 6 + position * this.step - scrollLeft,
      y: (lane) => this.head + lane * this.ROW - scrollTop,
    };
    const halves = this.sides.map((half, at) => svg("svg", { class: "side", x: at * width, width: width - 3, height }, this.drawSide(view, half)));
    filled(this.image, { width: clientWidth, height, class: state.value === null ? "" : "has-value" }, []);
    replace(this.image, halves);
  },

  // From back to front, so that the gutter and the head cover what has scrolled under them.
  drawSide(view, half) {
    const { side, stays, lanes, about } = half;
    const rows = lanes.map((place, lane) => ({ place, lane, y: view.y(lane) })).filter(({ y }) => y > this.head - this.ROW && y < view.height);
    const stripes = rows.filter(({ lane }) => lane % 2 === 0);
    const cover = (x, y, width, height) => svg("rect", { class: "gutter", x, y, width, height });
    const charts = this.peaks.map(([kind, peak], at) => this.drawPressure(view, kind, peak, this.HEADING * 2 + at * (this.CHART + 2)));
    const focus = view.insts.filter((inst) => inst.id === state.inst).map((inst) => this.column(view, inst, "focus"));
    return [
      stripes.map(({ y }) => svg("rect", { class: "stripe", y, width: view.width, height: this.ROW })),
      view.insts.filter((inst) => inst.clobbers > 0).map((inst) => this.column(view, inst, "call")),
      rows.map(({ place, y }) => (stays.get(place) ?? []).map((stay) => this.drawStay(view, half, stay, y))),
      cover(0, 0, view.width, this.head),
      this.drawBlocks(view),
      charts.map((chart) => chart.shapes),
      focus,
      this.drawMarkers(view, side, new Map(rows.filter(({ y }) => y >= this.head - 2).map(({ place, y }) => [place, y]))),
      cover(0, this.head, this.GUTTER, view.height),
      rows.map(({ place, y }) => this.rowLabel(placeName(place), y + this.ROW / 2)),
      cover(0, 0, this.GUTTER, this.head),
      charts.map((chart) => chart.label),
      svg("text", { class: "title", x: 6, y: this.HEADING / 2 + 1 }, side.name, svg("tspan", { dx: 8, style: "font-weight:normal" }, about)),
    ];
  },

  column(view, inst, kind) {
    return svg("rect", { class: kind, x: view.x(this.position.get(inst)), y: 2 * this.HEADING, width: this.step, height: view.height });
  },

  drawBlocks(view) {
    return [...new Set(view.insts.map((inst) => inst.block))].map((block) => {
      const [x, width] = [view.x(this.position.get(block.insts[0])), block.insts.length * this.step];
      const title = svg("title", {}, `block${block.id}, frequency ${figure(block.frequency)}`);
      return [
        svg("rect", { class: "band", x, y: this.HEADING, width, height: this.HEADING - 2, "data-inst": block.insts[0].id }, title),
        svg("line", { class: "boundary", x1: x, x2: x, y1: this.HEADING, y2: view.height }),
        this.fitting(`b${block.id}`, x, x + width, 1.5 * this.HEADING - 1),
      ];
    });
  },

  // A label between two positions, kept in view, or nothing if there is no room for it.
  fitting(text, from, to, y) {
    const x = Math.max(from + 3, this.GUTTER + 3);
    return to - x >= text.length * 6.1 ? svg("text", { x, y }, text) : [];
  },

  drawPressure(view, kind, peak, top) {
    const [capacity, floor] = [fn.capacity[kind], top + this.CHART];
    const y = (count) => floor - (this.CHART * count) / Math.max(peak, capacity);
    const steps = view.insts.map((_, at) => `V${y(this.pressure[kind][view.first + at])}h${this.step}`);
    const about = `${this.CLASSES[kind]} values live: at most ${peak}, for ${counted(capacity, "register")}`;
    const shapes = [
      svg("path", { class: "pressure", d: `M${view.x(view.first)} ${floor}${steps.join("")}V${floor}z` }, svg("title", {}, about)),
      svg("line", { class: "capacity", x2: view.width, y1: y(capacity), y2: y(capacity) }),
    ];
    return { shapes, label: [this.rowLabel(this.CLASSES[kind], top + 6), this.rowLabel(`${peak} of ${capacity}`, top + 17)] };
  },

  rowLabel(text, y) {
    return svg("text", { class: "faint", x: this.GUTTER - 4, y, "text-anchor": "end" }, text);
  },

  stayText({ side, reloads }, stay) {
    const isLater = ({ inst, position }) => 2 * this.position.get(inst) + position >= stay.end;
    return stayText(side, stay, reloads.get(stay.value)?.find(isLater));
  },

  // The stays of the chosen value that touch `inst`, on the chosen side.
  staysAt(inst) {
    const time = 2 * this.position.get(inst);
    const isHere = ({ value, start, end }) => value === state.value && start <= time + 2 && end >= time;
    return state.value === null ? [] : [...this.sides[state.side].stays.values()].flatMap((lane) => lane.filter(isHere));
  },

  // Why those end, registers first.
  staysText(inst) {
    const stays = this.staysAt(inst).sort((a, b) => a.place - b.place);
    return stays.slice(0, 2).map((stay) => `${this.stayText(this.sides[state.side], stay)}. `);
  },

  drawStay(view, half, stay, y) {
    const { value, start, end } = stay;
    const [from, to] = [Math.max(0, view.x(start / 2)), Math.min(view.width, view.x(end / 2))];
    if (from >= to) return [];
    return svg(
      "g",
      { class: `stay${selected(value)}`, style: hue(value), "data-value": value, "data-side": half.side.id, "data-stay": `${start} ${end}` },
      svg("title", {}, this.stayText(half, stay)),
      svg("rect", { x: from, y: y + 1, width: Math.max(1, to - from - 1), height: this.ROW - 2, rx: 2 }),
      // The label of a stay that a move starts makes way for its marker.
      this.fitting(`v${value}`, view.x(start / 2) + (start % 2 ? 0 : 4), to, y + this.ROW / 2),
    );
  },

  // A marker stands in the lane of its target, and steps aside for the one before it there.
  drawMarkers(view, side, rows) {
    const last = new Map();
    return view.insts.map((inst, at) =>
      (side.chargesAt.get(inst) ?? []).map((charge) => {
        if (!rows.has(charge.to)) return [];
        const x = Math.max(view.x(view.first + at + charge.position / 2), (last.get(charge.to) ?? -Infinity) + this.APART);
        last.set(charge.to, x);
        const d = `M${x} ${rows.get(charge.to) + this.ROW / 2}${this.MARKERS[toneOf(charge)]}`;
        const title = svg("title", {}, plain(chargeText(charge), because(charge)));
        return svg("path", { d, class: `marker ${toneOf(charge)}${charge === chosenMove() ? " focus" : ""}`, ...chargeData(charge) }, title);
      }),
    );
  },

  zoom(factor) {
    this.step = Math.min(88, Math.max(3, this.step * factor));
    this.show(fn.insts[state.inst]);
  },

  // Scrolls to `inst`, and to the lane of the chosen move or to one that holds the chosen value there.
  show(inst) {
    this.resize();
    const position = this.position.get(inst);
    reveal(this.panel, "scrollLeft", this.room, 6 + (position + 0.5) * this.step, this.step / 2 + 6);
    const wanted = chosenMove() ? [chosenMove().to] : this.staysAt(inst).map((stay) => stay.place);
    const middles = this.sides[state.side].lanes.flatMap((place, lane) => (wanted.includes(place) ? [(lane + 0.5) * this.ROW] : []));
    const height = this.panel.clientHeight - this.head;
    const nearest = best(middles, (middle) => -Math.abs(middle - this.panel.scrollTop - height / 2));
    if (nearest !== undefined) reveal(this.panel, "scrollTop", height, nearest, this.ROW / 2);
    this.draw();
  },

  // The instruction to show for a click at `clientX` on a stay: the nearest within it that has to
  // do with its value, else the one under the pointer.
  instAt(clientX, { value, side, stay }) {
    const offset = (clientX - this.panel.getBoundingClientRect().left) % (this.room + this.GUTTER);
    const [start, end] = stay.split(" ").map(Number);
    const clicked = (offset - this.GUTTER - 6 + this.panel.scrollLeft) / this.step;
    const involves = (inst) => mentions(inst, +value) || fn.sides[side].chargesAt.get(inst)?.some((charge) => charge.value === +value);
    const during = this.insts.slice(start >> 1, (end >> 1) + 1);
    const candidates = during.some(involves) ? during.filter(involves) : during;
    return best(candidates, (inst) => -Math.abs(this.position.get(inst) + 0.5 - clicked));
  },
};
