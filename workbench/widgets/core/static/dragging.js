// Dragging across a chart selects a part of its width.

const LEAST_DRAG_PIXELS = 5;

// Calls `selected` with both ends, as shares of the width. A mere click stays a click.
function dragAcross(chart, down, selected) {
  const frame = chart.getBoundingClientRect();
  const share = ({ clientX }) => Math.max(0, Math.min((clientX - frame.left) / frame.width, 1));
  const isDrag = (event) => Math.abs(event.clientX - down.clientX) >= LEAST_DRAG_PIXELS;
  const band = document.createElementNS(SVG, "rect");
  band.setAttribute("class", "wb-pointed");
  band.setAttribute("height", "100%");
  const ended = new AbortController();
  const on = (name, handler) => document.addEventListener(name, handler, { signal: ended.signal });
  const end = () => {
    ended.abort();
    band.remove();
  };
  on("pointermove", (event) => {
    if (!isDrag(event)) return;
    // The click that ends the drag then goes to the chart, and picks no mark.
    chart.setPointerCapture(down.pointerId);
    band.setAttribute("x", `${100 * Math.min(share(down), share(event))}%`);
    band.setAttribute("width", `${100 * Math.abs(share(event) - share(down))}%`);
    chart.append(band);
  });
  on("pointercancel", end);
  on("pointerup", (event) => {
    end();
    if (isDrag(event)) selected(share(down), share(event));
  });
}
