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

function sideOf(access, sources) {
  const frames = access.stack.map((frame) => html("div", frame.internal ? "faint" : "", `${frame.file}:${frame.line} ${frame.function}`));
  const isCall = ["call", "skip"].includes(access.action);
  const origin = siteOf(access.origin_stack);
  return html("div", "",
    html("b", "", `${access.action} at ${locationOf(access.stack)}`),
    html("span", "faint", ` ${access.process ? access.process + ": " : ""}${isCall ? access.tensor : `${access.op} on ${access.stream_phrase}`}`),
    sourceOf(access.stack, sources),
    origin ? html("p", "faint", `stems from ${locationOf(access.origin_stack)} `, html("code", "", origin.source ?? "")) : null,
    html("details", "", html("summary", "faint", "stack"), html("pre", "", frames)));
}

// Two lanes, and the edge that should lead from the first access to the second.
function pictureOf(finding) {
  if (finding.accesses.length < 2 || finding.kind === "mismatch") return null;
  const cut = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);
  const lane = (access, x, y) => [
    svg("text", { x: 0, y: y + 4 }, cut(access.process ?? access.stream, 27)),
    svg("path", { class: "lane", d: `M190 ${y}H820` }),
    svg("rect", { x, y: y - 14, width: 240, height: 28, rx: 4 }),
    svg("text", { class: "inside", x: x + 120, y: y + 4 }, cut(`${access.action} ${locationOf(access.stack)}`, 34)),
  ];
  const [first, second] = finding.accesses;
  const edge = second.stream === "host" ? "missing sync" : "missing wait";
  return svg("svg", { viewBox: "0 0 820 104", role: "img", "aria-label": `${edge} from ${first.stream} to ${second.stream}` },
    lane(first, 210, 18), lane(second, 560, 86),
    svg("path", { class: "missing", d: "M450 18C510 18 490 86 550 86" }),
    svg("path", { class: "edge", d: "M560 86l-11 -6v12z" }),
    svg("text", { class: "edge", x: 514, y: 54 }, edge));
}

function memoryOf({ description, allocated_at, stream_phrase, freed_at }) {
  return description
    + (allocated_at.length ? `, allocated at ${locationOf(allocated_at)} on ${stream_phrase}` : "")
    + (freed_at.length ? `, freed at ${locationOf(freed_at)}` : "");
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
    section.append(html("article", "",
      html("h3", "", html("span", ["race", "mismatch", "bad-access"].includes(kind) ? "race" : "warn", `${kind}: `), finding.message,
        finding.count > 1 ? html("span", "faint", ` (${finding.count} times)`) : null),
      html("div", "sides", finding.accesses.map((access) => sideOf(access, sources))),
      pictureOf(finding),
      row("Ranks", "", finding.ranks.join(", ")),
      row("Memory", "", finding.memory && memoryOf(finding.memory)),
      row("Cause", "", finding.note),
      row(finding.remedies?.length ? "Fix, tried on the recorded order" : "Fix", "fix", finding.fix),
      row("The same fix ends", "faint", others.join("; "))));
  }
}
