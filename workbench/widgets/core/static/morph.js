// Brings the page into line with new HTML by changing as little as it can, so that the focus,
// half-typed text and scroll positions stay where they are.

// Text boxes whose contents Python has not seen yet.
const beingTyped = new WeakSet();

function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

// What makes two nodes the same one. A slot is known by its part, a control by its event, and any
// other division by its first class.
function identity(node) {
  const { part = "", to = "", act = "", arg = "" } = node.dataset ?? {};
  const typed = node.nodeName === "INPUT" || node.nodeName === "SELECT";
  const role = node.nodeName === "DIV" ? node.classList[0] : "";
  return `${node.nodeName} ${part} ${typed ? [node.type, to, act, arg] : role}`;
}

function morphChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  const coming = wanted.map(identity);
  let at = old.firstChild;
  wanted.forEach((node, place) => {
    while (at && !coming.includes(identity(at), place)) {
      const dropped = at;
      at = at.nextSibling;
      dropped.remove();
    }
    if (at && identity(at) === coming[place]) {
      morph(at, node);
      at = at.nextSibling;
    } else {
      old.insertBefore(node, at);
    }
  });
  while (at) {
    const dropped = at;
    at = at.nextSibling;
    dropped.remove();
  }
}

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // A slot's contents come by themselves.
  if (old.dataset.part) return;
  const chosen = fresh.value;
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
  if (old.type === "checkbox") old.checked = fresh.checked;
  else if (old.matches("input, select") && !beingTyped.has(old)) old.value = chosen;
}
