const [OP, LAUNCH, WORK, EXPLICIT_SYNC, HIDDEN_SYNC, HOST_ACCESS] = [0, 1, 2, 3, 4, 5];
const ROLES = [
  { one: "op", many: "ops", colour: "op" },
  { one: "launch", many: "launches", colour: "faint" },
  { one: "kernel or copy", many: "kernels and copies", colour: "work" },
  { one: "explicit sync", many: "explicit syncs", colour: "fix" },
  { one: "hidden sync", many: "hidden syncs", colour: "warn" },
  { one: "access to pinned memory", many: "accesses to pinned memory", colour: "faint" },
];
const RACE = 2;
const MAX_DEPTH = 32;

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

// ["12 ops", "1 hidden sync"], from a count for each role.
function phrasesOf(counts) {
  return ROLES.flatMap(({ one, many }, role) => (counts[role] ? [counted(counts[role], one, many)] : []));
}

// A slice is one op, launch, kernel or sync. A bar stands for many that were merged. A lane is a
// thread or a stream, with rows of slices that do not overlap, and under those a row of bars.
class TimelineModel {
  constructor({ slices, arrows, flags, bars, ...rest }) {
    Object.assign(this, rest, { slices: decodedColumns(slices), arrows: decodedColumns(arrows), flags: decodedColumns(flags), bars: decodedColumns(bars) });
    const longest = (a, b) => Math.max(a, b);
    this.length = this.bars.end.reduce(longest, this.slices.end.reduce(longest, 1));
    this.merged = this.countsOf(this.bars.begin.keys());
    this.layOut();
    this.indexArrows();
  }

  layOut() {
    const { begin, end, track, role } = this.slices;
    this.laneOfTrack = this.tracks.map((each) => ({ ...each, members: [], rows: [], bars: [] }));
    track.forEach((each, i) => this.laneOfTrack[each].members.push(i));
    this.bars.track.forEach((each, i) => this.laneOfTrack[each].bars.push(i));
    const rankOf = (lane) => this.processes[lane.process].rank ?? -1;
    this.lanes = this.laneOfTrack.filter((lane) => lane.members.length || lane.bars.length)
      .sort((a, b) => rankOf(a) - rankOf(b) || a.process - b.process || a.stream - b.stream);
    this.rowOf = new Uint8Array(begin.length);
    for (const lane of this.lanes) {
      const open = [];
      for (const i of lane.members.sort((a, b) => begin[a] - begin[b] || a - b)) {
        while (open.length && open.at(-1) <= begin[i]) open.pop();
        // Syncs and launches stay in sight, however deep they are.
        const depth = (this.rowOf[i] = Math.min(open.length, MAX_DEPTH));
        while (lane.rows.length <= depth) lane.rows.push([]);
        if (depth < MAX_DEPTH || role[i] !== OP) lane.rows[depth].push(i);
        open.push(end[i]);
      }
    }
    this.hiddenSyncs = [...role.keys()].filter((i) => role[i] === HIDDEN_SYNC).sort((a, b) => begin[a] - begin[b]);
  }

  indexArrows() {
    const { from, to, link, text } = this.arrows;
    // By process and kind, in the order of their heads.
    this.arrowsOf = this.processes.map(() => [[], [], []]);
    link.forEach((each, i) => this.arrowsOf[this.tracks[this.slices.track[to[i]]].process][each].push(i));
    for (const arrows of this.arrowsOf.flat()) arrows.sort((a, b) => this.slices.begin[to[a]] - this.slices.begin[to[b]]);
    this.races = this.arrowsOf.flatMap((arrows) => arrows[RACE]);
    this.raceOf = new Map(this.races.flatMap((i) => [[from[i], text[i]], [to[i], text[i]]]));
    this.flagOf = new Map([...this.flags.slice].map((slice, i) => [slice, this.flags.text[i]]));
  }

  countsOf(bars) {
    const counts = ROLES.map(() => 0);
    for (const bar of bars) counts.forEach((_, role) => (counts[role] += this.bars.counts[bar * ROLES.length + role]));
    return counts;
  }

  nameOfProcess(index) {
    const { rank, name } = this.processes[index];
    const process = name.split(" (")[0];
    return rank === null ? process : `rank ${rank} (${process})`;
  }

  describeSlice(i) {
    const { begin, end, name, site, detail, role, op, track } = this.slices;
    const { real } = this.processes[this.tracks[track[i]].process];
    const label = { [OP]: "inputs from: ", [WORK]: "kernel: " }[role[i]] ?? "";
    return [
      this.texts[name[i]] + (role[i] === OP ? ` #${op[i]}` : "") + (real ? `, ${duration(end[i] - begin[i])}` : ""),
      this.texts[site[i]],
      detail[i] && label + this.texts[detail[i]],
      this.texts[this.raceOf.get(i)],
      this.flagOf.has(i) && `first seen here, ${this.texts[this.flagOf.get(i)]}`,
    ].filter(Boolean).join("\n");
  }

  describeBars(lane, bars) {
    const time = this.bars.end[bars.at(-1)] - this.bars.begin[bars[0]];
    return `Merged: ${listed(phrasesOf(this.countsOf(bars)))}${this.processes[lane.process].real ? ` in ${duration(time)}` : ""}`;
  }
}
