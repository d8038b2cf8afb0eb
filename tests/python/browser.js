// What the tests of the page ask of it. browser.py adds this to the page.

const all = (selector) => [...document.querySelectorAll(selector)];
const textOf = (selector) => document.querySelector(selector).innerText;

function press(id) {
  document.getElementById(id).click();
  timeline.draw();
  return textOf("#selection");
}

// Clicks the middle of a lane's last row.
function clickLane(name, share) {
  const lane = timeline.model.lanes.find((each) => each.label.textContent === name);
  const box = timeline.canvas.getBoundingClientRect();
  const row = lane.rows.length + Math.sign(lane.bars.length) - 0.5;
  const y = timeline.painter.topOf(lane) + LANE_MARGIN + row * ROW;
  timeline.canvas.dispatchEvent(new MouseEvent("click", { clientX: box.left + share * box.width, clientY: box.top + y }));
  return textOf("#selection");
}

// The texts on the canvas, and whether each lies within it and within what was filled under it.
function paintedLabels() {
  const pen = timeline.canvas.getContext("2d");
  const [boxes, labels] = [[], []];
  pen.fillRect = (x, y, width, height) => boxes.push({ x, y, width, height });
  pen.fillText = (text, x, y) => {
    const under = boxes.findLast((box) => box.x <= x && x < box.x + box.width && box.y <= y && y < box.y + box.height && box.width > 1);
    const limit = Math.min(under ? under.x + under.width : Infinity, timeline.canvas.clientWidth);
    labels.push({ text, fits: x >= 0 && x + pen.measureText(text).width <= limit });
  };
  timeline.draw();
  delete pen.fillRect;
  delete pen.fillText;
  return labels;
}

// The elements whose text runs out of them or out of the page.
function overflowing() {
  for (const details of all("details")) details.open = true;
  const width = document.documentElement.clientWidth;
  return all("body *")
    .filter((node) => node instanceof HTMLElement)
    .filter((node) => node.getBoundingClientRect().right > width + 1 || (node.clientWidth && node.scrollWidth > node.clientWidth + 1))
    .map((node) => node.outerHTML.slice(0, 100));
}

// By section, the cells under each title.
function tables() {
  return Object.fromEntries(all("table").map((table) => [
    table.closest("section").id,
    Object.fromEntries([...table.rows[0].cells].map((title, i) => [title.textContent, [...table.tBodies[0].rows].map((row) => row.cells[i].textContent)])),
  ]));
}
