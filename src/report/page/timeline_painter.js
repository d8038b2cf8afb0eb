const [AXIS, ROW, LANE_MARGIN, LABEL_MARGIN] = [24, 17, 2, 3];
const [MAX_ARROWS, TICK_SPACING, GROUP_WIDTH] = [400, 130, 170];

// Draws one frame. That costs a search per pixel and row in sight, however many slices there are.
class TimelinePainter {
  // `topOf` gives a lane's place on the canvas.
  constructor(canvas, model, { from, span, selected, topOf }) {
    Object.assign(this, { model, from, span, selected, topOf, width: Math.max(canvas.clientWidth, 1), height: canvas.clientHeight });
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    const style = getComputedStyle(canvas);
    const names = ["ink", "card", "faint", "line", "race", "warn", "fix", "work", "op", "merged"];
    this.colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = "11px system-ui, sans-serif";
    this.pen.textBaseline = "middle";
    this.labels = [];
  }

  xOf(time) { return ((time - this.from) / this.span) * this.width; }

  timeAt(x) { return this.from + (x / this.width) * this.span; }

  paint() {
    const { pen, model } = this;
    this.paintAxis();
    this.paintLabels();
    pen.beginPath();
    pen.rect(0, AXIS, this.width, this.height);
    pen.clip();
    const processes = new Set();
    for (const lane of model.lanes) {
      const top = this.topOf(lane);
      if (top > this.height) break;
      if (top + (lane.rows.length + 1) * ROW < AXIS) continue;
      processes.add(lane.process);
      this.fill("line", 0, top, this.width, 1);
      lane.rows.forEach((row, depth) => this.paintRow(row, top + LANE_MARGIN + depth * ROW));
      this.paintBars(lane, top + LANE_MARGIN + lane.rows.length * ROW);
    }
    for (const process of processes) model.arrowsOf[process].forEach((arrows, link) => this.paintArrows(arrows, link));
    this.paintLabels();
  }

  fill(colour, ...rectangle) {
    this.pen.fillStyle = this.colours[colour];
    this.pen.fillRect(...rectangle);
  }

  // The first wording that fits whole, or none. The pointer and a click give the full text.
  label(wordings, colour, background, left, middle, width) {
    if (width < 16) return;
    const text = wordings.find((each) => this.pen.measureText(each).width <= width - 2 * LABEL_MARGIN);
    if (text) this.labels.push({ text, colour, background, x: left + LABEL_MARGIN, y: middle });
  }

  // Over the arrows, each on a patch that keeps those out of its letters.
  paintLabels() {
    const { pen } = this;
    pen.globalAlpha = 1;
    for (const { text, colour, background, x, y } of this.labels.splice(0)) {
      pen.fillStyle = this.colours[background];
      pen.beginPath();
      pen.rect(x, y - 6, pen.measureText(text).width, 12);
      pen.fill();
      pen.fillStyle = colour;
      pen.fillText(text, x, y);
    }
  }

  paintAxis() {
    const least = (this.span * Math.min(TICK_SPACING, this.width / 2.5)) / this.width;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((factor) => power * factor >= least);
    const first = Math.ceil(this.from / step) * step;
    const isReal = this.model.processes.some((process) => process.real);
    const wordings = (time) => {
      if (isReal) return [time === first ? duration(time) : `+${duration(time - first)}`];
      const step = (time / 1000).toLocaleString("en");
      return [`step ${step}`, step];
    };
    for (let time = first; time < this.from + this.span; time += step) {
      const x = this.xOf(time);
      this.fill("line", x, 0, 1, this.height);
      const room = Math.min(this.xOf(time + step), this.width) - x;
      this.label(wordings(time), this.colours.faint, "card", x, AXIS / 2, room);
    }
  }

  paintRow(row, y) {
    const { slices: { begin, end, role, name }, texts, raceOf } = this.model;
    for (let at = firstPassing(row, (i) => end[i] >= this.from); at < row.length;) {
      const i = row[at];
      const left = Math.max(Math.floor(this.xOf(begin[i])), 0);
      if (left > this.width) break;
      const width = Math.max(Math.min(Math.floor(this.xOf(end[i])), this.width) - left, 1);
      const colour = raceOf.has(i) ? "race" : ROLES[role[i]].colour;
      if (i === this.selected) this.fill("ink", left - 1, y - 2, width + 1, ROW + 2);
      this.fill(colour, left, y, width > 3 ? width - 1 : width, ROW - 2);
      if (width > 3) {
        const text = texts[name[i]].replace("aten::", "");
        const isDarkInBothSchemes = colour === "op" || colour === "work";
        this.label([text, text.split(/:+ ?/).at(-1)], isDarkInBothSchemes ? "#fff" : this.colours.card, colour, left, y + ROW / 2 - 1, width - 1);
      }
      const next = this.timeAt(left + width);
      at = firstPassing(row, (each) => end[each] > next, at + 1);
    }
  }

  // Bars that seem to touch at this scale are one group, until that is wide enough for its count.
  groupsOf({ bars }) {
    const { begin, end } = this.model.bars;
    const groups = [];
    for (let at = firstPassing(bars, (i) => end[i] >= this.from); at < bars.length; at++) {
      const i = bars[at];
      const [left, right] = [Math.max(this.xOf(begin[i]), 0), Math.min(this.xOf(end[i]), this.width)];
      if (left > this.width) break;
      const last = groups.at(-1);
      if (last && left - last.right < 2 && last.right - last.left < GROUP_WIDTH) {
        last.right = right;
        last.bars.push(i);
      } else {
        groups.push({ left, right, bars: [i] });
      }
    }
    return groups;
  }

  paintBars(lane, y) {
    for (const { left, right, bars } of this.groupsOf(lane)) {
      const width = Math.max(right - left - 1, 1);
      const counts = this.model.countsOf(bars);
      this.fill("merged", left, y, width, ROW - 2);
      if (counts[HIDDEN_SYNC]) this.fill("warn", left, y + ROW - 4, width, 2);
      const phrases = phrasesOf(counts);
      this.label([phrases.join(", "), phrases[0], phrases[0].split(" ")[0]], this.colours.ink, "merged", left, y + ROW / 2 - 1, width);
    }
  }

  // Too many would hide the slices, so those of launches and waits appear on zooming in.
  paintArrows(arrows, link) {
    const { pen, model } = this;
    const { begin, end, track } = model.slices;
    const { from, to } = model.arrows;
    const first = firstPassing(arrows, (i) => begin[to[i]] >= this.from);
    const last = firstPassing(arrows, (i) => begin[to[i]] > this.from + this.span);
    if (link !== RACE && last - first > (link ? MAX_ARROWS : this.width / 12)) return;
    pen.strokeStyle = pen.fillStyle = [this.colours.op, this.colours.fix, this.colours.race][link];
    pen.globalAlpha = link ? 1 : 0.5;
    pen.lineWidth = link ? 1.5 : 1;
    pen.setLineDash(link === RACE ? [4, 3] : []);
    const yOf = (i) => this.topOf(model.laneOfTrack[track[i]]) + LANE_MARGIN + (model.rowOf[i] + 0.5) * ROW - 1;
    for (let at = first; at < last; at += Math.ceil((last - first) / MAX_ARROWS)) {
      const [a, b] = [from[arrows[at]], to[arrows[at]]];
      const [x, y] = [this.xOf(begin[b]), yOf(b)];
      // From edge to edge, so that no line runs through the labels of its own ends.
      const edge = Math.sign(y - yOf(a)) * (ROW / 2 - 1);
      pen.beginPath();
      pen.moveTo(Math.min(Math.max(this.xOf(end[a]), -1e4), 1e4), yOf(a) + edge);
      pen.lineTo(x, y - edge);
      pen.stroke();
      pen.fillRect(x - 2, y - edge - 2, 4, 4);
    }
  }
}
