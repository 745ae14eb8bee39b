// Shows the HTML that Python sends, and sends events back. All state is in Python, so a view that
// is new, or that follows a reload of the page, only has to ask for it.

const SETTLE_MS = 1200;

// A page that is not served securely has no clipboard API. Returns whether the text was copied.
function copyByCommand(text) {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return copied;
}

// Sends events in order. Of those that only say where something is now, the latest is enough.
class Outbox {
  #waiting = null;

  constructor(model, root) {
    Object.assign(this, { model, root, view: Math.random().toString(36), unanswered: 0 });
  }

  send(event, { replaceable = false } = {}) {
    const before = this.#waiting;
    this.#waiting = null;
    if (before && !(replaceable && before.act === event.act && before.to === event.to)) {
      this.#post(before);
    }
    if (replaceable && this.unanswered) this.#waiting = event;
    else this.#post(event);
  }

  #post(event) {
    this.unanswered += 1;
    this.root.setAttribute("aria-busy", "true");
    this.model.send({ ...event, view: this.view });
  }

  answered() {
    this.unanswered = Math.max(this.unanswered - 1, 0);
    const next = this.#waiting;
    if (this.unanswered) return;
    this.#waiting = null;
    this.root.setAttribute("aria-busy", "false");
    if (next) this.#post(next);
  }
}

class View {
  #parts = new Map();
  #filled = new WeakMap();
  #pressed = new Set();
  #pointed = { target: null, cell: null };
  #stale = false;
  #visible = false;
  #settling = null;

  constructor(model, el) {
    // The last two classes stop Jupyter from reading text between dollar signs as mathematics.
    el.append(
      parse(`<div class="wb tex2jax_ignore mathjax_ignore" hidden>
        <style></style><div data-part=""></div><div class="wb-tip" hidden></div></div>`),
    );
    this.root = el.lastElementChild;
    this.outbox = new Outbox(model, this.root);
    this.#listen();
    this.watcher = new IntersectionObserver((seen) => {
      this.#visible = seen.at(-1).isIntersecting;
      this.#catchUp();
    });
    this.watcher.observe(this.root);
    model.on("msg:custom", (message) => this.#receive(message));
    model.on("comm_live_update", () => this.#greet());
    this.#greet();
  }

  // Until Python answers, which it never does if the kernel is gone, the static copy is shown.
  #greet() {
    this.root.hidden = true;
    this.root.classList.remove("wb-live");
    this.root.firstElementChild.textContent = "";
    this.outbox.unanswered = 0;
    this.outbox.send({ act: "hello" });
  }

  close() {
    this.watcher.disconnect();
    clearTimeout(this.#settling);
  }

  #receive({ parts, gone, root, done, stale }) {
    if (root) {
      this.root.querySelector("[data-part]").dataset.part = root;
      this.root.firstElementChild.textContent = `[data-wb-copy="${root}"] { display: none; }`;
      this.root.classList.add("wb-live");
      this.root.hidden = false;
    }
    if (parts) {
      for (const id of gone) this.#parts.delete(id);
      for (const [id, html] of Object.entries(parts)) this.#parts.set(id, html);
      this.#fill(this.root);
      clearTimeout(this.#settling);
      if (!root) this.#settling = setTimeout(() => this.outbox.send({ act: "settle" }), SETTLE_MS);
    }
    if (done === this.outbox.view) {
      this.outbox.answered();
      if (!this.outbox.unanswered) this.#pressed.clear();
    }
    this.#stale ||= Boolean(stale);
    this.#catchUp();
  }

  #catchUp() {
    if (!this.#stale || !this.#visible) return;
    this.#stale = false;
    this.outbox.send({ act: "refresh" }, { replaceable: true });
  }

  #fill(within) {
    for (const slot of within.querySelectorAll("[data-part]")) {
      const html = this.#parts.get(slot.dataset.part);
      if (html === undefined || html === this.#filled.get(slot) || !within.contains(slot)) continue;
      this.#filled.set(slot, html);
      morphChildren(slot, parse(html));
      this.#fill(slot);
    }
  }

  #send(control, act, args, options) {
    const { to, arg } = control.closest("[data-to]").dataset;
    const named = arg === undefined ? [] : [arg];
    this.outbox.send({ to, act, args: [...named, ...args].map(String) }, options);
  }

  #listen() {
    const on = (name, handler) => this.root.addEventListener(name, handler);
    on("click", (event) => this.#click(event));
    on("keydown", (event) => this.#key(event));
    on("input", ({ target }) => {
      beingTyped.add(target);
      if (target.matches("[data-eager]")) this.#submit(target, { replaceable: true });
    });
    on("change", ({ target }) => this.#commit(target));
    on("focusout", ({ target }) => {
      this.#commit(target);
      pointAt(this.root, null);
    });
    on("focusin", ({ target }) => pointAt(this.root, target));
    on("pointerover", ({ target }) => pointAt(this.root, target));
    on("pointermove", (event) => {
      const target = event.target.closest("[data-cells]");
      this.#point(target, target && cellUnder(target, event));
    });
    on("pointerleave", () => {
      pointAt(this.root, null);
      this.#point(null, null);
    });
    // With Shift, the notebook would select cells and the browser would select text.
    on("mousedown", (event) => {
      if (!event.shiftKey || !event.target.closest("[data-pick]")) return;
      event.preventDefault();
      event.stopPropagation();
    });
  }

  #commit(control) {
    if (beingTyped.delete(control) && !control.matches("[data-eager]")) this.#submit(control);
  }

  #submit(control, options) {
    const value = control.type === "checkbox" ? control.checked : control.value;
    this.#send(control, control.dataset.act, [value], options);
  }

  #point(target, cell) {
    const before = this.#pointed;
    if (target === before.target && cell === before.cell) return;
    this.#pointed = { target, cell };
    outlineCell(this.root, target, cell);
    const known = target ?? before.target;
    if (!known.isConnected) return;
    const number = cell === null ? -1 : latticeOf(known).first + cell;
    this.#send(known, "point", [known.dataset.cells, number], { replaceable: true });
  }

  #zoom(target, cell) {
    if (cell === null) return;
    this.#send(target, "zoom", [target.dataset.cells, latticeOf(target).first + cell]);
    this.#pointed = { target: null, cell: null };
    outlineCell(this.root, null, null);
  }

  #pick(item, second) {
    this.#send(item, "pick", [item.dataset.pick, ...(second ? ["second"] : [])]);
  }

  #click(event) {
    const target = event.target.closest("button, [data-pick], [data-cells]");
    if (target?.matches("[data-cells]")) this.#zoom(target, cellUnder(target, event));
    else if (target?.matches("[data-pick]")) {
      this.#pick(target, event.shiftKey || event.ctrlKey || event.metaKey);
    } else if (target?.matches("[data-copy]")) this.#copy(target);
    else if (target?.matches("[data-act]") && !this.#pressed.has(target)) {
      // A second press while the first is on its way must not start a second run.
      if (target.matches(".wb-primary")) this.#pressed.add(target);
      this.#send(target, target.dataset.act, []);
    }
  }

  async #copy(button) {
    const label = button.textContent;
    getSelection().selectAllChildren(button.parentElement.querySelector("code") ?? button);
    try {
      await navigator.clipboard.writeText(button.dataset.copy);
    } catch {
      if (!copyByCommand(button.dataset.copy)) return;
    }
    if (label === "Copied") return;
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = label), SETTLE_MS);
  }

  #key(event) {
    const { target, key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    // Jupyter would take a plain key for a shortcut, such as "x" to cut the cell.
    event.stopPropagation();
    const arrow = ARROWS[key];
    const group = target.closest("[data-roving], [role=tablist]");
    // From a group's item, Shift+Tab would otherwise stop at the group itself.
    if (key === "Tab" && event.shiftKey) return group?.focus();
    if (key === "Escape" && (beingTyped.delete(target) || target.ariaInvalid)) {
      target.value = target.defaultValue;
      this.outbox.send({ to: target.dataset.to, act: "dismiss", args: [] });
    } else if (key === "Escape") this.root.closest(".jp-Cell")?.focus();
    else if (target.matches("input") && key === "Enter") this.#commit(target);
    else if (target.matches("[data-cells]") && (arrow || key === "Enter")) {
      const lattice = latticeOf(target);
      const cursor = target.dataset.cursor - lattice.first;
      const start = cursor >= 0 && cursor < lattice.count ? cursor : 0;
      const cell = this.#pointed.target === target ? (this.#pointed.cell ?? start) : start;
      if (arrow) this.#point(target, stepCell(lattice, cell, arrow));
      else this.#zoom(target, cell);
    } else if (group && arrow) {
      const next = moveWithin(group, target, arrow);
      if (next?.matches("[role=tab]")) next.click();
    } else if (target.matches("[data-pick]") && (key === "Enter" || key === " ")) {
      this.#pick(target, key === " ");
    } else return;
    event.preventDefault();
  }
}

export default {
  render({ model, el }) {
    const view = new View(model, el);
    return () => view.close();
  },
};
