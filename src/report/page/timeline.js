const [OP, LAUNCH, WORK, EXPLICIT_SYNC, HIDDEN_SYNC] = [0, 1, 2, 3, 4];
const RACE = 2;
const [GUTTER, AXIS, ROW, MAX_DEPTH, MAX_ARROWS] = [190, 24, 17, 8, 400];

function decoded(Type, text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Type(bytes.buffer);
}

function decodedColumns(columns) {
  const types = { begin: Float64Array, end: Float64Array, role: Uint8Array, link: Uint8Array };
  return Object.fromEntries(Object.entries(columns).map(([name, text]) => [name, decoded(types[name] ?? Uint32Array, text)]));
}

// The first index from `low` whose item passes a test that the later ones pass too.
function firstPassing(items, test, low = 0) {
  for (let high = items.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (test(items[middle])) high = middle; else low = middle + 1;
  }
  return low;
}

// A frame costs a search per pixel and row, however many slices there are.
class TimelineView {
  constructor({ processes, tracks, texts, notes, slices, arrows }) {
    Object.assign(this, { processes, tracks, texts, slices: decodedColumns(slices), arrows: decodedColumns(arrows) });
    this.canvas = document.querySelector("canvas");
    this.selected = -1;
    this.layOut();
    this.indexArrows();
    const logical = processes.some((process) => !process.real) ? ["Logical time: it shows the order of the work, not its speed"] : [];
    document.getElementById("scale").append([...logical, ...notes].join(". "));
    this.listen();
    this.show(0, this.length);
  }

  // Slices go into rows within which they do not overlap.
  layOut() {
    const { begin, end, track, role } = this.slices;
    const members = this.tracks.map(() => []);
    this.hiddenSyncs = [];
    this.length = 1;
    for (let i = 0; i < begin.length; i++) {
      members[track[i]].push(i);
      if (role[i] === HIDDEN_SYNC) this.hiddenSyncs.push(i);
      this.length = Math.max(this.length, end[i]);
    }
    this.hiddenSyncs.sort((a, b) => begin[a] - begin[b]);
    this.rows = [];
    this.rowOf = new Uint32Array(begin.length);
    const order = [...this.tracks.keys()].sort((a, b) =>
      this.tracks[a].process - this.tracks[b].process || this.tracks[a].stream - this.tracks[b].stream);
    for (const index of order) {
      const levels = [];
      const open = [];
      for (const i of members[index].sort((a, b) => begin[a] - begin[b] || a - b)) {
        while (open.length && open.at(-1) <= begin[i]) open.pop();
        // Syncs and launches stay in sight, however deep they are.
        const depth = Math.min(open.length, MAX_DEPTH);
        if (depth < MAX_DEPTH || role[i] !== OP) (levels[depth] ??= []).push(i);
        this.rowOf[i] = this.rows.length + Math.min(depth, levels.length - 1);
        open.push(end[i]);
      }
      for (let depth = 0; depth < levels.length; depth++) this.rows.push({ track: depth ? null : this.tracks[index], slices: levels[depth] ?? [] });
    }
  }

  indexArrows() {
    const { to, link } = this.arrows;
    const byEnd = (a, b) => this.slices.begin[to[a]] - this.slices.begin[to[b]];
    this.byLink = [[], [], []];
    for (let i = 0; i < to.length; i++) this.byLink[link[i]].push(i);
    for (const arrows of this.byLink) arrows.sort(byEnd);
    this.raceOf = new Map(this.byLink[RACE].flatMap((i) => [[this.arrows.from[i], i], [to[i], i]]));
  }

  show(from, span) {
    this.span = Math.min(Math.max(span, 100), this.length);
    this.from = Math.min(Math.max(from, 0), this.length - this.span);
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.draw();
    });
  }

  zoom(factor, share = 0.5) {
    this.show(this.from + this.span * share * (1 - factor), this.span * factor);
  }

  get width() { return Math.max(this.canvas.clientWidth - GUTTER, 1); }

  xOf(time) { return GUTTER + ((time - this.from) / this.span) * this.pixels; }

  timeAt(x) { return this.from + ((x - GUTTER) / this.pixels) * this.span; }

  draw() {
    const { canvas } = this;
    const height = AXIS + this.rows.length * ROW + 6;
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    this.pixels = this.width;
    const pen = canvas.getContext("2d");
    const style = getComputedStyle(canvas);
    this.colours = Object.fromEntries(["ink", "faint", "line", "race", "warn", "fix", "work", "op"].map((name) => [name, style.getPropertyValue(`--${name}`)]));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    this.drawFrame(pen, height);
    pen.beginPath();
    pen.rect(GUTTER, AXIS, this.pixels, height);
    pen.clip();
    this.rows.forEach((row, index) => this.drawRow(pen, row.slices, AXIS + index * ROW));
    this.byLink.forEach((arrows, link) => this.drawArrows(pen, arrows, link));
  }

  drawFrame(pen, height) {
    const power = 10 ** Math.floor(Math.log10(this.span / 4));
    const step = power * [5, 2, 1].find((factor) => power * factor <= this.span / 4);
    const first = Math.ceil(this.from / step) * step;
    const unit = this.processes.some((process) => process.real) ? duration : (time) => `${Number((time / 1000).toFixed(3))} steps`;
    for (let time = first; time < this.from + this.span; time += step) {
      pen.fillStyle = this.colours.line;
      pen.fillRect(this.xOf(time), 0, 1, height);
      pen.fillStyle = this.colours.faint;
      pen.fillText(time === first ? unit(time) : `+${unit(time - first)}`, this.xOf(time) + 4, 11);
    }
    this.rows.forEach(({ track }, index) => {
      if (!track) return;
      const process = this.processes.length > 1 ? `${this.processes[track.process].name.split(" ")[1]}: ` : "";
      pen.fillStyle = this.colours.line;
      pen.fillRect(0, AXIS + index * ROW - 1, GUTTER + this.pixels, 1);
      pen.fillStyle = this.colours.ink;
      pen.fillText(process + (track.stream ? "GPU: " : "") + track.name, 8, AXIS + (index + 0.5) * ROW, GUTTER - 14);
    });
  }

  drawRow(pen, row, y) {
    const { begin, end, role, name } = this.slices;
    const { op, faint, work, fix, warn, race, ink } = this.colours;
    for (let at = firstPassing(row, (i) => end[i] >= this.from); at < row.length;) {
      const i = row[at];
      const left = Math.max(this.xOf(begin[i]), GUTTER);
      if (left > GUTTER + this.pixels) break;
      const width = Math.max(Math.min(this.xOf(end[i]), GUTTER + this.pixels) - left, 1);
      pen.fillStyle = i === this.selected ? ink : this.raceOf.has(i) ? race : [op, faint, work, fix, warn, faint][role[i]];
      pen.fillRect(left, y, width > 3 ? width - 1 : width, ROW - 2);
      if (width > 24 && i !== this.selected) {
        pen.fillStyle = "#fff";
        pen.fillText(this.texts[name[i]].replace("aten::", "").slice(0, (width - 6) / 6), left + 3, y + ROW / 2, width - 6);
      }
      const next = this.timeAt(left + width);
      at = firstPassing(row, (each) => end[each] > next, at + 1);
    }
  }

  // Too many would hide the slices, so those of launches and waits appear on zooming in.
  drawArrows(pen, arrows, link) {
    const { begin, end } = this.slices;
    const { from, to } = this.arrows;
    const first = firstPassing(arrows, (i) => begin[to[i]] >= this.from);
    const last = firstPassing(arrows, (i) => begin[to[i]] > this.from + this.span);
    if (link !== RACE && last - first > (link ? MAX_ARROWS : this.pixels / 12)) return;
    pen.strokeStyle = pen.fillStyle = [this.colours.op, this.colours.fix, this.colours.race][link];
    pen.globalAlpha = link ? 1 : 0.5;
    pen.lineWidth = link ? 1.5 : 1;
    pen.setLineDash(link === RACE ? [4, 3] : []);
    for (let at = first; at < last; at += Math.ceil((last - first) / MAX_ARROWS)) {
      const [a, b] = [from[arrows[at]], to[arrows[at]]];
      const [x, y] = [this.xOf(begin[b]), AXIS + (this.rowOf[b] + 0.5) * ROW];
      pen.beginPath();
      pen.moveTo(Math.max(this.xOf(end[a]), -1e4), AXIS + (this.rowOf[a] + 0.5) * ROW);
      pen.lineTo(x, y);
      pen.stroke();
      pen.fillRect(x - 2, y - 2, 4, 4);
    }
  }

  select(i) {
    const { begin, end, name, site, detail, role, op, track } = this.slices;
    this.selected = i;
    const real = this.processes[this.tracks[track[i]].process].real;
    const label = { [OP]: "inputs from: ", [WORK]: "kernel: " }[role[i]] ?? "";
    document.getElementById("selection").textContent = [
      this.texts[name[i]] + (role[i] === OP ? ` #${op[i]}` : "") + (real ? `, ${duration(end[i] - begin[i])}` : ""),
      this.texts[site[i]],
      detail[i] && label + this.texts[detail[i]],
      this.raceOf.has(i) && this.texts[this.arrows.text[this.raceOf.get(i)]],
    ].filter(Boolean).join("\n");
    this.show(this.from, this.span);
  }

  frameSlices(first, last) {
    const { begin, end } = this.slices;
    const from = Math.min(begin[first], begin[last]);
    const span = Math.max(Math.max(end[first], end[last]) - from, 20000);
    this.select(last);
    this.show(from - span, 3 * span);
  }

  pick(x, y) {
    const row = this.rows[Math.floor((y - AXIS) / ROW)]?.slices ?? [];
    const i = row[firstPassing(row, (each) => this.slices.end[each] >= this.timeAt(x - 1))];
    if (i !== undefined && this.slices.begin[i] <= this.timeAt(x + 1)) this.select(i);
  }

  listen() {
    const { canvas } = this;
    const cycle = (id, items, visit) => {
      let next = 0;
      document.getElementById(id).disabled = !items.length;
      document.getElementById(id).onclick = () => visit(items[next++ % items.length]);
    };
    cycle("next-race", this.byLink[RACE], (i) => this.frameSlices(this.arrows.from[i], this.arrows.to[i]));
    cycle("next-sync", this.hiddenSyncs, (i) => this.frameSlices(i, i));
    document.getElementById("zoom-in").onclick = () => this.zoom(0.5);
    document.getElementById("zoom-out").onclick = () => this.zoom(2);
    document.getElementById("zoom-all").onclick = () => this.show(0, this.length);
    const pan = (pixels) => this.show(this.from + (pixels / this.width) * this.span, this.span);
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return pan(event.deltaX);
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY / 200), (event.offsetX - GUTTER) / this.width);
    }, { passive: false });
    let dragged = 0;
    canvas.onpointerdown = (event) => {
      dragged = 0;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!event.buttons) return;
      dragged += Math.abs(event.movementX);
      pan(-event.movementX);
    };
    canvas.onclick = (event) => dragged < 4 && this.pick(event.offsetX, event.offsetY);
    const keys = { "+": () => this.zoom(0.5), "=": () => this.zoom(0.5), "-": () => this.zoom(2), ArrowLeft: () => pan(-100), ArrowRight: () => pan(100) };
    canvas.onkeydown = (event) => keys[event.key]?.();
    addEventListener("resize", () => this.show(this.from, this.span));
  }
}
