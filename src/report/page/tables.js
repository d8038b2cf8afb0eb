function syncRow(sync) {
  const [caller] = sync.accesses;
  return html("tr", "",
    html("td", "number", sync.blocked_ns === null ? "–" : duration(sync.blocked_ns)),
    html("td", "number", sync.count.toLocaleString("en")),
    html("td", sync.explicit ? "word faint" : "word warn", sync.explicit ? "explicit" : "hidden"),
    html("td", "",
      html("b", "", locationOf(caller.stack)), " ", html("code", "", siteOf(caller.stack)?.source ?? ""),
      caller.origin_stack.length ? html("div", "faint", `stems from ${locationOf(caller.origin_stack)}`) : null,
      html("div", "faint", `${caller.op}: ${sync.message}`)),
    html("td", "", html("div", "fix", sync.fix), html("div", "race", sync.note)));
}

function showSyncs(report) {
  const syncs = report.findings.filter((finding) => finding.kind === "sync");
  const section = document.getElementById("syncs");
  if (!syncs.length) {
    section.append(html("p", "faint", report.syncs_sought ? "None found." : "Not sought."));
    return;
  }
  const body = html("tbody", "", syncs.map(syncRow));
  const ranking = (title, field) => {
    const button = html("button", "", title);
    button.onclick = () => body.replaceChildren(...syncs.sort((a, b) => b[field] - a[field]).map(syncRow));
    return html("th", "number", button);
  };
  const titles = ["Kind", "Line", "Remedy"].map((title) => html("th", "", title));
  section.append(html("table", "", html("thead", "", html("tr", "", ranking("Blocked", "blocked_ns"), ranking("Count", "count"), titles)), body));
}

function tableOf(titles, rows) {
  const head = titles.map((title, i) => html("th", i ? "" : "number", title));
  return html("table", "", html("thead", "", html("tr", "", head)), html("tbody", "", rows));
}

function showMasked(races) {
  const section = document.getElementById("masked");
  if (!races.length) return;
  section.hidden = false;
  section.append(tableOf(["Count", "Race", "Fix"], races.map((race) => html("tr", "",
    html("td", "number", race.count.toLocaleString("en")), html("td", "", race.text), html("td", "fix", race.fix)))));
}

function showUnchecked({ coverage, incomplete }) {
  const section = document.getElementById("unchecked");
  section.append(...incomplete.map((reason) => html("p", "warn", `The run was incomplete: ${reason}.`)));
  const rows = [...coverage.unchecked].sort((a, b) => b.count - a.count).map((entry) => html("tr", "",
    html("td", "number", entry.count.toLocaleString("en")),
    html("td", "", entry.what),
    html("td", "", html("b", "", locationOf(entry.stack)), " ", html("code", "", siteOf(entry.stack)?.source ?? ""))));
  if (rows.length) section.append(tableOf(["Count", "What", "Line"], rows));
  else if (!incomplete.length) section.append(html("p", "faint", "Nothing that streamsan saw."));
}

function showChains(chains) {
  const section = document.getElementById("fusion");
  if (!chains.length) {
    section.append(html("p", "faint", "None found."));
    return;
  }
  const rows = chains.map((chain) => html("tr", "",
    html("td", "number", size(chain.bytes)),
    html("td", "number", (chain.count * (chain.ops.length - 1)).toLocaleString("en")),
    html("td", "", html("b", "", chain.first === chain.last ? chain.first : `${chain.first} to ${chain.last}`), " ", html("code", "", chain.source)),
    html("td", "", chain.ops.map((op) => op.replace("aten::", "")).join(" → "))));
  const titles = [html("th", "number", "Traffic saved"), html("th", "number", "Launches saved"), html("th", "", "Lines"), html("th", "", "Ops")];
  section.append(
    html("table", "", html("thead", "", html("tr", "", titles)), html("tbody", "", rows)),
    html("p", "faint", "Totals over the run. ", html("code", "", 'torch.compile(backend="streamsan")'), " fuses such chains."));
}
