// The block graph. It is drawn once per function; choices only change classes.

const graph = {
  COLUMN: 62,
  ROW: 36,
  WIDTH: 46,
  HEIGHT: 19,
  MARGIN: 50,
  panel: byId("graph"),
  scale: 1,

  centre(block) {
    return [this.MARGIN + fn.traces[block.trace].column * this.COLUMN, 24 + block.row * this.ROW];
  },

  edge(from, to, frequency, along, hottest) {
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
    const width = (0.7 + 6 * Math.sqrt(frequency / hottest)).toFixed(1);
    const kind = `edge${along ? " along" : ""}${back ? " back" : ""}`;
    const title = svg("title", {}, `block${from.id} → block${to.id}, frequency ${figure(frequency)}`);
    return svg("path", { d, class: kind, style: hue(from.trace), "stroke-width": width }, title);
  },

  node(block) {
    const [w, h] = [this.WIDTH, this.HEIGHT];
    const about = `trace ${block.trace}, ${counted(block.count, "instruction")}, frequency ${figure(block.frequency)}`;
    return svg(
      "g",
      { class: "block", transform: `translate(${this.centre(block)})`, style: hue(block.trace), "data-inst": block.first },
      svg("title", {}, `block${block.id}: ${about}`),
      svg("rect", { x: -w / 2, y: -h / 2, width: w, height: h, rx: 5 }),
      svg("text", {}, `b${block.id}`),
      svg("circle", { cx: w / 2 - 1, cy: 1 - h / 2, r: 4.5 }),
    );
  },

  draw() {
    const blocks = fn.traces.flatMap((trace) => trace.blocks);
    const hottest = largest(blocks.map((block) => block.frequency));
    const edges = fn.traces.flatMap((trace) =>
      trace.blocks.flatMap((block, index) =>
        block.edges.map(([to, frequency]) =>
          this.edge(block, fn.blocks[to], frequency, trace.blocks[index + 1]?.id === to, hottest),
        ),
      ),
    );
    this.nodes = new Map(blocks.map((block) => [block, this.node(block)]));
    this.size = [0, 1].map((axis) => largest(blocks.map((block) => this.centre(block)[axis])) + this.MARGIN);
    this.image = svg("svg", { viewBox: `0 0 ${this.size.join(" ")}` }, edges, [...this.nodes.values()]);
    replace(this.panel, [this.image]);
    this.zoom(1 / this.scale);
    this.panel.scrollTo(0, 0);
  },

  zoom(factor) {
    const { scrollLeft, scrollTop } = this.panel;
    const scale = Math.min(3, Math.max(0.02, this.scale * factor));
    filled(this.image, { width: this.size[0] * scale, height: this.size[1] * scale }, []);
    this.panel.scrollTo((scrollLeft * scale) / this.scale, (scrollTop * scale) / this.scale);
    this.scale = scale;
  },

  mark(holders) {
    for (const [block, node] of this.nodes) {
      node.classList.toggle("current", block.trace === state.trace);
      node.classList.toggle("focus", block === fn.blockOf[state.inst]);
      node.classList.toggle("selected", holders.has(block));
    }
  },

  show(block) {
    const [x, y] = this.centre(block);
    reveal(this.panel, "scrollLeft", "clientWidth", x * this.scale, 20);
    reveal(this.panel, "scrollTop", "clientHeight", y * this.scale, 10);
  },
};
