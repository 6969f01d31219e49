// The block graph. Only the part in view is drawn.

const graph = {
  COLUMN: 62,
  ROW: 36,
  WIDTH: 46,
  HEIGHT: 19,
  MARGIN: 50,
  PASSING: 300,
  panel: byId("graph"),
  scale: 1,

  centre(block) {
    return [this.MARGIN + block.trace.column * this.COLUMN, 24 + block.row * this.ROW];
  },

  edge(from, to) {
    // Critical edges are split, so one end of each edge runs exactly as often as the edge.
    const { frequency } = from.edges.length === 1 ? from : to;
    const along = this.next.get(from) === to;
    const [[x1, y1], [x2, y2]] = [this.centre(from), this.centre(to)];
    const [half, side] = [this.HEIGHT / 2, this.WIDTH / 2];
    const back = y2 <= y1;
    let d;
    if (back) {
      const reach = Math.min(x1, x2) - side - 26;
      d = `M${x1 - side} ${y1 + 4}C${reach} ${y1 + 12} ${reach} ${y2 - 12} ${x2 - side} ${y2 - 4}`;
    } else if (x1 === x2 && (along || y2 - y1 === this.ROW)) {
      d = `M${x1} ${y1}V${y2}`;
    } else {
      // A long edge runs down the gap beside a column, so that it passes through no block.
      const gap = x1 + (x2 < x1 ? -1 : 1) * (this.COLUMN / 2);
      const [top, bottom] = [y1 + this.ROW - half, y2 - this.ROW + half];
      d = `M${x1} ${y1 + half}`;
      if (top < bottom) d += `C${x1} ${top} ${gap} ${y1 + half} ${gap} ${top}V${bottom}`;
      d += `C${top < bottom ? gap : x1} ${y2 - half} ${x2} ${bottom} ${x2} ${y2 - half}`;
    }
    const width = (0.7 + 6 * Math.sqrt(frequency / this.hottest)).toFixed(1);
    const kind = `edge${along ? " along" : ""}${back ? " back" : ""}`;
    const title = svg("title", {}, `block${from.id} → block${to.id}, frequency ${figure(frequency)}`);
    return svg("path", { d, class: kind, style: hue(from.trace.id), "stroke-width": width }, title);
  },

  node(block) {
    const [w, h] = [this.WIDTH, this.HEIGHT];
    const about = `trace ${block.trace.id}, ${counted(block.insts.length, "instruction")}, frequency ${figure(block.frequency)}`;
    const marks = { current: block.trace.id === state.trace, focus: block === fn.insts[state.inst].block, selected: trail.blocks.has(block) };
    const kind = ["block", ...Object.keys(marks).filter((mark) => marks[mark])].join(" ");
    return svg(
      "g",
      { class: kind, transform: `translate(${this.centre(block)})`, style: hue(block.trace.id), "data-inst": block.insts[0].id },
      svg("title", {}, `block${block.id}: ${about}`),
      svg("rect", { x: -w / 2, y: -h / 2, width: w, height: h, rx: 5 }),
      svg("text", {}, `b${block.id}`),
      marks.selected ? svg("circle", { cx: w / 2 - 1, cy: 1 - h / 2, r: 4.5 }) : [],
    );
  },

  load() {
    this.hottest = largest(fn.reachable.map((block) => block.frequency)) || 1;
    this.next = new Map(fn.traces.flatMap(({ blocks }) => blocks.map((block, at) => [block, blocks[at + 1]])));
    this.size = [0, 1].map((axis) => largest(fn.reachable.map((block) => this.centre(block)[axis])) + this.MARGIN);
    this.image = svg("svg", { viewBox: `0 0 ${this.size.join(" ")}` });
    replace(this.panel, [this.image]);
    this.resize(1);
    this.panel.scrollTo(0, 0);
  },

  draw() {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.panel;
    const [left, top] = [scrollLeft, scrollTop].map((edge) => edge / this.scale - this.COLUMN);
    const [right, bottom] = [scrollLeft + clientWidth, scrollTop + clientHeight].map((edge) => edge / this.scale + this.COLUMN);
    const spans = (a, b, low, high) => Math.max(a, b) >= low && Math.min(a, b) <= high;
    const isInView = (from, to) => {
      const [[x1, y1], [x2, y2]] = [this.centre(from), this.centre(to)];
      return spans(y1, y2, top, bottom) && spans(x1, x2, left, right);
    };
    // Thousands of long edges may pass by, or meet in one block. Those with an end in view come first.
    const byEnds = [[], [], []];
    for (const from of fn.reachable) {
      for (const { to } of from.edges) if (isInView(from, to)) byEnds[isInView(from, from) + isInView(to, to)].push([from, to]);
    }
    const edges = byEnds.flatMap((some, ends) => (ends === 2 ? some : some.slice(0, this.PASSING))).map(([from, to]) => this.edge(from, to));
    replace(this.image, [edges, fn.reachable.filter((block) => isInView(block, block)).map((block) => this.node(block))]);
  },

  resize(scale) {
    this.scale = scale;
    filled(this.image, { width: this.size[0] * scale, height: this.size[1] * scale }, []);
  },

  zoom(factor) {
    this.resize(Math.min(3, Math.max(0.02, this.scale * factor)));
    this.show(fn.insts[state.inst].block);
  },

  show(block) {
    const [x, y] = this.centre(block);
    reveal(this.panel, "scrollLeft", this.panel.clientWidth, x * this.scale, (this.WIDTH / 2) * this.scale);
    reveal(this.panel, "scrollTop", this.panel.clientHeight, y * this.scale, (this.HEIGHT / 2) * this.scale);
    this.draw();
  },

  // The block that `key` leads to: down and up along the trace or an edge, and sideways within the row.
  after(key, block) {
    const inRow = (direction) => {
      const distance = (other) => direction * (other.trace.column - block.trace.column);
      return best(fn.reachable.filter((other) => other.row === block.row && distance(other) > 0), (other) => -distance(other));
    };
    const { blocks } = block.trace;
    const steps = {
      ArrowDown: () => this.next.get(block) ?? block.edges[0]?.to,
      ArrowUp: () => blocks[blocks.indexOf(block) - 1] ?? best(block.preds, (pred) => -pred.row),
      ArrowLeft: () => inRow(-1),
      ArrowRight: () => inRow(1),
      Home: () => fn.reachable[0],
    };
    return steps[key]?.();
  },
};
