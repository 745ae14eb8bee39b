// What follows the pointer or the focus at once: tips, linked highlights, and a lattice's cell.

const SVG = "http://www.w3.org/2000/svg";

function showTip(root, mark) {
  const tip = root.querySelector(":scope > .wb-tip");
  const text = mark?.matches("svg [aria-label]:not([data-cells])") && mark.getAttribute("aria-label");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const [frame, box] = [root.getBoundingClientRect(), mark.getBoundingClientRect()];
  const centre = box.left + box.width / 2 - frame.left - tip.offsetWidth / 2;
  const above = box.top - frame.top - tip.offsetHeight - 6;
  tip.style.left = `${Math.max(4, Math.min(centre, frame.width - tip.offsetWidth - 4))}px`;
  tip.style.top = `${above > 0 ? above : box.bottom - frame.top + 6}px`;
}

// A struct lights up with its members.
function related(a, b) {
  return a === b || (b.startsWith(a) && ".[".includes(b[a.length]));
}

function showLinks(root, source) {
  for (const lit of root.querySelectorAll(".wb-lit")) lit.classList.remove("wb-lit");
  const link = source?.dataset.link;
  if (link === undefined) return;
  for (const other of source.closest(".wb-scope").querySelectorAll("[data-link]")) {
    if (related(link, other.dataset.link)) other.classList.add("wb-lit");
  }
}

function pointAt(root, element) {
  showTip(root, element);
  showLinks(root, element?.closest("[data-link]"));
}

function latticeOf(target) {
  const { columns, rows, count, first } = target.dataset;
  return { columns: +columns, rows: +rows, count: +count, first: +first };
}

// Returns the position of the cell under the pointer, or null if there is none there.
function cellUnder(target, event) {
  const { columns, rows, count } = latticeOf(target);
  const box = target.getBoundingClientRect();
  const along = (offset, length, cells) =>
    Math.max(0, Math.min(Math.floor((offset / length) * cells), cells - 1));
  const column = along(event.clientX - box.left, box.width, columns);
  const cell = along(event.clientY - box.top, box.height, rows) * columns + column;
  return cell < count ? cell : null;
}

function outlineCell(root, target, cell) {
  root.querySelector(".wb-pointed")?.remove();
  if (cell === null) return;
  const { columns, rows } = latticeOf(target);
  const { x, y, width, height } = target.getBBox();
  const outline = document.createElementNS(SVG, "rect");
  outline.setAttribute("class", "wb-pointed");
  outline.setAttribute("x", x + ((cell % columns) * width) / columns);
  outline.setAttribute("y", y + (Math.floor(cell / columns) * height) / rows);
  outline.setAttribute("width", width / columns);
  outline.setAttribute("height", height / rows);
  target.after(outline);
}

// Scrolls only the listing, and not the page.
function centreIfHidden(row, listing) {
  const [frame, box] = [listing.getBoundingClientRect(), row.getBoundingClientRect()];
  if (box.top >= frame.top && box.bottom <= frame.bottom) return;
  listing.scrollTop += box.top - frame.top - (frame.height - box.height) / 2;
}
