// The timeline's section: its texts and controls, and which stretch of time is in sight.
class TimelineView {
  constructor(model) {
    this.model = model;
    this.chart = document.getElementById("chart");
    this.canvas = this.chart.querySelector("canvas");
    this.selected = -1;
    if (!model.lanes.length) {
      const section = document.getElementById("timeline");
      section.replaceChildren(section.firstElementChild, html("p", "faint", "No work was recorded."));
      return;
    }
    this.nameLanes();
    this.explain();
    this.listen();
    this.show(0, model.length);
    this.draw();
  }

  nameLanes() {
    const { model } = this;
    const names = document.getElementById("lanes");
    model.lanes.forEach((lane, i) => {
      if (model.processes.length > 1 && lane.process !== model.lanes[i - 1]?.process) names.append(html("div", "process", model.nameOfProcess(lane.process)));
      lane.label = html("div", "", `${lane.stream ? "GPU" : "CPU"}: ${lane.name}`);
      lane.label.style.minHeight = `${(lane.rows.length + Math.sign(lane.bars.length)) * ROW + 2 * LANE_MARGIN}px`;
      names.append(lane.label);
    });
  }

  explain() {
    const { processes, notes, slices, merged, raceOf, most_in_trace: mostInTrace } = this.model;
    const logical = processes.some((process) => !process.real) ? ["Logical time: it shows the order of the work, not its speed"] : [];
    document.getElementById("scale").append([...logical, ...new Set(notes)].join(". "));

    const mergedCount = merged.reduce((a, b) => a + b);
    const keys = [OP, WORK, EXPLICIT_SYNC, HIDDEN_SYNC].filter((role) => slices.role.includes(role)).map((role) => [ROLES[role].colour, ROLES[role].one]);
    if (raceOf.size) keys.push(["race", "one side of a race"]);
    if (mergedCount) keys.push(["merged", "many, merged"]);
    document.getElementById("legend").append(...keys.map(([colour, name]) =>
      html("span", "", filled(html("i"), { style: `background: var(--${colour})` }, []), name)));
    if (!mergedCount) return;

    const all = mergedCount + slices.role.length;
    const notice = document.getElementById("thinned");
    notice.hidden = false;
    notice.append(
      html("b", "", "This timeline is thinned. "),
      `It shows ${slices.role.length.toLocaleString("en")} of ${counted(all, "item")} one by one: first those around findings, `,
      "then those around each line's first sync and at the start and the end, and the longest. ",
      `The other ${listed(phrasesOf(merged))} are merged into pale bars with counts. `,
      all > mostInTrace ? `To see the first ${counted(mostInTrace, "item")}, add ` : "To see everything, add ",
      html("code", "", "--timeline trace.json"), " and open that file in Perfetto (ui.perfetto.dev).");
  }

  show(from, span) {
    const { length } = this.model;
    this.span = Math.min(Math.max(span, 100), length);
    this.from = Math.min(Math.max(from, 0), length - this.span);
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.draw();
    });
  }

  zoom(factor, share = 0.5) {
    this.show(this.from + this.span * share * (1 - factor), this.span * factor);
  }

  offsetOf(lane) { return lane.label.offsetTop - lane.label.parentNode.offsetTop; }

  draw() {
    const { canvas, chart, from, span, selected } = this;
    const tallest = parseFloat(getComputedStyle(chart).maxHeight) - 2;
    canvas.style.height = `${Math.min(document.getElementById("lanes").offsetHeight, Math.floor(tallest))}px`;
    const topOf = (lane) => this.offsetOf(lane) - chart.scrollTop;
    this.painter = new TimelinePainter(canvas, this.model, { from, span, selected, topOf });
    this.painter.paint();
  }

  // The slice or the merged bars at a point of the canvas.
  itemAt(x, y) {
    const { model, painter } = this;
    const lane = model.lanes[firstPassing(model.lanes, (each) => painter.topOf(each) > y) - 1];
    if (!lane || y < AXIS) return null;
    const depth = Math.floor((y - painter.topOf(lane) - LANE_MARGIN) / ROW);
    if (depth === lane.rows.length) {
      const group = painter.groupsOf(lane).find(({ left, right }) => left - 1 <= x && x <= right + 1);
      return group && { slice: -1, text: model.describeBars(lane, group.bars) };
    }
    const row = lane.rows[depth] ?? [];
    const slice = row[firstPassing(row, (each) => model.slices.end[each] >= painter.timeAt(x - 1))];
    return model.slices.begin[slice] <= painter.timeAt(x + 1) ? { slice, text: model.describeSlice(slice) } : null;
  }

  select({ slice, text }) {
    this.selected = slice;
    document.getElementById("selection").textContent = text;
    this.show(this.from, this.span);
  }

  frameSlices(first, last) {
    const { model, chart } = this;
    const { begin, end, track } = model.slices;
    const from = Math.min(begin[first], begin[last]);
    const span = Math.max(end[first], end[last]) - from;
    // Close enough for a short slice to show its name.
    const margin = Math.max(span / 4, (this.canvas.clientWidth * 20 - span) / 2);
    this.select({ slice: last, text: model.describeSlice(last) });
    this.show(from - margin, span + 2 * margin);
    chart.scrollTop = this.offsetOf(model.laneOfTrack[track[last]]) + model.rowOf[last] * ROW - chart.clientHeight / 2;
  }

  listen() {
    const { canvas, model } = this;
    const cycle = (id, items, visit) => {
      let next = 0;
      document.getElementById(id).hidden = !items.length;
      document.getElementById(id).onclick = () => visit(items[next++ % items.length]);
    };
    cycle("next-race", model.races, (i) => this.frameSlices(model.arrows.from[i], model.arrows.to[i]));
    cycle("next-finding", model.flags.slice, (i) => this.frameSlices(i, i));
    cycle("next-sync", model.hiddenSyncs, (i) => this.frameSlices(i, i));
    document.getElementById("zoom-in").onclick = () => this.zoom(0.5);
    document.getElementById("zoom-out").onclick = () => this.zoom(2);
    document.getElementById("zoom-all").onclick = () => this.show(0, model.length);
    const pan = (pixels) => this.show(this.from + (pixels / canvas.clientWidth) * this.span, this.span);
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return pan(event.deltaX);
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY / 200), event.offsetX / canvas.clientWidth);
    }, { passive: false });
    let dragged = 0;
    canvas.onpointerdown = (event) => {
      dragged = 0;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!event.buttons) {
        canvas.title = this.itemAt(event.offsetX, event.offsetY)?.text ?? "";
        return;
      }
      dragged += Math.abs(event.movementX);
      pan(-event.movementX);
    };
    canvas.onclick = (event) => {
      const item = dragged < 4 && this.itemAt(event.offsetX, event.offsetY);
      if (item) this.select(item);
    };
    const keys = { "+": () => this.zoom(0.5), "=": () => this.zoom(0.5), "-": () => this.zoom(2), ArrowLeft: () => pan(-100), ArrowRight: () => pan(100) };
    canvas.onkeydown = (event) => keys[event.key]?.();
    this.chart.onscroll = () => pan(0);
    addEventListener("resize", () => pan(0));
  }
}
