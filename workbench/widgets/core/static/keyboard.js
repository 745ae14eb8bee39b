// A table, a plot or a row of tabs is one stop for Tab. The arrow keys move within it.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function centreOf(element) {
  const box = element.getBoundingClientRect();
  return [box.left + box.width / 2, box.top + box.height / 2];
}

// Returns the nearest of the others in a direction, and prefers those straight ahead.
function nearest(from, others, [dx, dy]) {
  const [x, y] = centreOf(from);
  let best = null;
  let least = Infinity;
  for (const other of others) {
    const [otherX, otherY] = centreOf(other);
    const ahead = (otherX - x) * dx + (otherY - y) * dy;
    const aside = Math.abs((otherX - x) * dy + (otherY - y) * dx);
    if (ahead > 0.5 && ahead + 3 * aside < least) [best, least] = [other, ahead + 3 * aside];
  }
  return best;
}

function moveWithin(group, from, arrow) {
  const items = [...group.querySelectorAll("[data-pick], [role=tab]")];
  const start = items.find((item) => item.matches(".wb-picked")) ?? items[0];
  const next = from === group ? start : nearest(from, items, arrow);
  next?.focus();
  return next;
}

function stepCell({ columns, count }, cell, [dx, dy]) {
  const next = cell + dx + dy * columns;
  return next >= 0 && next < count ? next : cell;
}
