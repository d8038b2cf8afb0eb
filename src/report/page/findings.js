function showSummary({ headline, limits, report }) {
  document.getElementById("headline").append(html("span", report.incomplete.length ? "warn" : "", headline));
  document.getElementById("limits").append(
    ...report.problems.map((problem) => html("li", "race", problem)),
    ...limits.map((limit) => html("li", "", limit)));
}

function sourceOf(stack, sources) {
  const site = siteOf(stack);
  if (!site?.source) return null;
  const { first, lines } = sources[`${site.file}:${site.line}`] ?? { first: site.line, lines: [site.source] };
  const indentation = Math.min(...lines.filter((line) => line.trim()).map((line) => line.search(/\S/)));
  return html("pre", "", lines.map((line, i) =>
    html("div", first + i === site.line ? "marked" : "", html("span", "", first + i), line.slice(indentation))));
}

const streamOf = ({ stream_letter, stream_phrase }) => (stream_letter ? `stream ${stream_letter}` : stream_phrase);
const ownLineOf = (stack) => stack.find((frame) => frame.reached_from);

function sideOf(access, sources) {
  const frames = access.stack.map((frame) => html("div", frame.internal ? "faint" : "", `${frame.file}:${frame.line} ${frame.function}`));
  const isCall = ["call", "skip"].includes(access.action);
  const further = (label, frame) =>
    (frame ? html("p", "faint", `${label} ${lineOf(frame)} `, html("code", "", frame.source ?? "")) : null);
  return html("div", "",
    html("b", "", `${access.action} at ${locationOf(access.stack)}`),
    html("span", "faint", ` ${access.process ? access.process + ": " : ""}${isCall ? access.tensor : `${access.op} on ${streamOf(access)}`}`),
    sourceOf(access.stack, sources),
    further("reached from", ownLineOf(access.stack)),
    further("stems from", siteOf(access.origin_stack)),
    html("details", "", html("summary", "faint", "stack"), html("pre", "", frames)));
}

// Two lanes, and the edge that should lead from the first access to the second.
function pictureOf(finding) {
  if (finding.accesses.length < 2 || finding.kind === "mismatch") return null;
  // The picture grows with its labels, and the page scales it down.
  const widthOf = (texts) => 24 + 8 * Math.max(...texts.map((text) => text.length));
  const names = finding.accesses.map((access) => access.process ?? streamOf(access));
  const labels = finding.accesses.map((access) => `${access.action} ${locationOf(access.stack).split("/").pop()}`);
  const left = widthOf(names), box = widthOf(labels), gap = left + 20 + box, width = Math.max(820, gap + 200 + box);
  const lane = (side, x, y) => [
    svg("text", { x: 0, y: y + 4 }, names[side]),
    svg("path", { class: "lane", d: `M${left} ${y}H${width}` }),
    svg("rect", { x, y: y - 14, width: box, height: 28, rx: 4 }),
    svg("text", { class: "inside", x: x + box / 2, y: y + 4 }, labels[side]),
  ];
  const edge = finding.accesses[1].stream === "host" ? "missing sync" : "missing wait";
  return svg("svg", { viewBox: `0 0 ${width} 104`, role: "img", "aria-label": `${edge} from ${names[0]} to ${names[1]}` },
    lane(0, left + 20, 18), lane(1, gap + 110, 86),
    svg("path", { class: "missing", d: `M${gap} 18c60 0 40 68 100 68` }),
    svg("path", { class: "edge", d: `M${gap + 110} 86l-11 -6v12z` }),
    svg("text", { class: "edge", x: gap + 64, y: 54 }, edge));
}

function memoryOf(memory) {
  const { description, allocated_at, freed_at } = memory;
  return description
    + (allocated_at.length ? `, allocated at ${locationOf(allocated_at)} on ${streamOf(memory)}` : "")
    + (freed_at.length ? `, freed at ${locationOf(freed_at)}` : "");
}

function originOf({ stream, made_at, first_used_at }) {
  const stack = made_at ?? first_used_at, own = ownLineOf(stack);
  if (!stack.length) return stream;
  return `${made_at ? "made" : "first used"} at ${locationOf(stack)}${own ? `, reached from ${lineOf(own)}` : ""}`;
}

function fixesOf(finding) {
  const fixes = (finding.fixes ?? []).filter((fix) => fix.replay !== "race-remains");
  return (fixes.length ? fixes : [{ text: finding.fix }]).flatMap((fix, place) => [
    html("p", "fix", html("b", "", fix.for_reverse || fix.for_other_tensor ? "And: " : place ? "Or: " : "Fix: "), fix.text),
    fix.code ? html("pre", "", fix.code) : null,
    fix.replay === "ends-race" ? html("p", "faint", "The recording was replayed with this fix, and the finding was gone.") : null,
  ]);
}

function showFindings({ report, sources }) {
  const findings = report.findings.filter((finding) => finding.kind !== "sync");
  const section = document.getElementById("races");
  const none = report.incomplete.length ? "None found, but the run was incomplete." : "None found.";
  if (!findings.length) section.append(html("p", "faint", report.coverage.launches ? none : "Nothing was checked."));
  for (const finding of findings) {
    const kind = finding.kind !== "hazard" && finding.certainty !== "certain" ? `possible ${finding.kind}` : finding.kind;
    const row = (label, style, text) => (text ? html("p", style, html("b", "", `${label}: `), text) : null);
    const others = (finding.related ?? []).map((other) =>
      other.accesses.map((access) => `${access.action} at ${locationOf(access.stack)}`).join(", "));
    const remarks = [finding.count > 1 && `${finding.count} times`,
      finding.package && `in ${finding.package.name} ${finding.package.version}`.trim()].filter(Boolean);
    section.append(html("article", "",
      html("h3", "", html("span", ["race", "mismatch", "bad-access"].includes(kind) ? "race" : "warn", `${kind}: `), finding.message,
        remarks.length ? html("span", "faint", ` (${remarks.join(", ")})`) : null),
      html("div", "sides", finding.accesses.map((access) => sideOf(access, sources))),
      pictureOf(finding),
      (finding.streams ?? []).map((stream) => row(`Stream ${stream.letter}`, "", originOf(stream))),
      row("Ranks", "", finding.ranks.join(", ")),
      row("Memory", "", finding.memory && memoryOf(finding.memory)),
      row("Cause", "", finding.note),
      fixesOf(finding),
      row("The same fix ends", "faint", others.join("; "))));
  }
}
