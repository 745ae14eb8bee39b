// Shows the HTML that Python sends, and sends events back. All state is in Python, so a view that
// is new, or that follows a reload of the page, only has to ask for it.

// After the last of many events, as from a slider, a refresh brings the static copy up to date.
const SETTLE_MS = 250;
// Other code can change a launch at any time, so a panel also refreshes as the user comes to it.
const FRESH_MS = 2000;
const KERNEL_CHECK_MS = 500;

class View {
  #parts = new Map();
  #filled = new WeakMap();
  #revealed = new WeakMap();
  #pressed = new Set();
  #pointed = { target: null, cell: null };
  #id = null;
  #picking = false;
  #stale = false;
  #visible = false;
  #heard = 0;
  #settling = null;
  #polling = null;

  constructor(model, el) {
    // The last two classes stop Jupyter from reading text between dollar signs as mathematics.
    el.append(
      parse(`<div class="wb tex2jax_ignore mathjax_ignore" hidden><style></style>
        <div data-part=""></div><div class="wb-tip" hidden></div>
        <div class="wb-waiting">Waiting for the kernel, which is busy or has stopped.</div></div>`),
    );
    this.root = el.lastElementChild;
    this.outbox = new Outbox(model, this.root, () => this.#goOffline());
    this.copy = new SavedCopy(model, () => this.#isBehind);
    this.#listen();
    this.watcher = new IntersectionObserver((seen) => {
      this.#visible = seen.at(-1).isIntersecting;
      this.#catchUp();
    });
    this.watcher.observe(this.root);
    // Asking the kernel itself would keep it from ever counting as idle.
    this.kernelCheck = setInterval(() => {
      const manager = model.widget_manager;
      if (!manager || !("kernel" in manager)) return;
      if (!manager.kernel || manager.kernel.status === "dead") this.#goOffline();
    }, KERNEL_CHECK_MS);
    model.on("msg:custom", (message, buffers) => this.#receive(message, buffers));
    model.on("comm_live_update", () => this.#greet());
    this.#greet();
  }

  get #isBehind() {
    return Boolean(this.#id && (this.outbox.unanswered || this.#settling));
  }

  // Until Python answers, which it never does if the kernel is gone, the static copy is shown.
  #greet() {
    this.#goOffline();
    this.outbox.unanswered = 0;
    this.outbox.send({ act: "hello", writes_copy: this.copy.available });
  }

  // A panel inside another widget has no copy. It stays, without working controls.
  #goOffline() {
    if (!this.#id) return;
    this.root.hidden = Boolean(document.querySelector(`[data-wb-copy="${this.#id}"]`));
    this.root.inert = true;
    this.root.classList.remove("wb-live");
    this.root.firstElementChild.textContent = "";
    this.#id = null;
  }

  #goLive(id) {
    this.#id = id;
    this.root.querySelector("[data-part]").dataset.part = id;
    // In JupyterLab the style sheet hides the next output, and so no other notebook's copy.
    const hideCopy = `[data-wb-copy="${id}"] { display: none; }`;
    this.root.firstElementChild.textContent = this.root.closest(".jp-OutputArea") ? "" : hideCopy;
    this.root.classList.add("wb-live");
    this.root.hidden = this.root.inert = false;
  }

  close() {
    this.watcher.disconnect();
    this.copy.close();
    clearInterval(this.kernelCheck);
    clearTimeout(this.#settling);
    clearTimeout(this.#polling);
  }

  #receive(message, buffers) {
    const { parts, gone, root, done, poll, copy } = message;
    if (root) this.#goLive(root);
    if (parts) {
      for (const id of gone) this.#parts.delete(id);
      for (const [id, html] of Object.entries(parts)) this.#parts.set(id, html);
      this.#fill(this.root);
      this.#reveal(done === this.outbox.view && !root);
    }
    if (copy) this.copy.write(this.#id, copy);
    if (poll) this.#pollAfter(poll, message.running);
    if (done === this.outbox.view) {
      this.#heard = performance.now();
      if (message.download) download(message.download, buffers[0]);
      this.outbox.answered();
      if (!this.outbox.unanswered) this.#pressed.clear();
      this.copy.saveIfDue();
    }
    this.#stale ||= Boolean(message.stale);
    this.#catchUp();
  }

  // A task's result must reach the saved notebook, but a file is followed only while in view.
  #pollAfter(seconds, evenOutOfView) {
    clearTimeout(this.#polling);
    this.#polling = setTimeout(() => {
      this.#stale = true;
      this.#catchUp(evenOutOfView);
    }, 1000 * seconds);
  }

  #catchUp(now = this.#visible) {
    if (!this.#stale || !now || !this.#id) return;
    this.#stale = false;
    this.outbox.send({ act: "refresh" }, { replaceable: true });
  }

  #approach() {
    this.#stale ||= !this.outbox.unanswered && performance.now() - this.#heard > FRESH_MS;
    this.#catchUp();
  }

  // An element's `data-reveal` changes when the user picks something for it to show.
  #reveal(scroll) {
    for (const element of this.root.querySelectorAll("[data-reveal]")) {
      const isNew = this.#revealed.get(element) !== element.dataset.reveal;
      this.#revealed.set(element, element.dataset.reveal);
      const listing = element.closest(".wb-heat-listing");
      if (listing && isNew) centreIfHidden(element, listing);
      else if (scroll && isNew && this.#picking) element.scrollIntoView({ block: "nearest" });
    }
    if (scroll) this.#picking &&= this.outbox.unanswered > 1;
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
    const { to, arg, more } = control.closest("[data-to]").dataset;
    const named = [arg, more].filter((each) => each !== undefined);
    const passing = Boolean(options?.replaceable);
    this.outbox.send({ to, act, args: [...named, ...args].map(String), passing }, options);
  }

  #settleSoon() {
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => {
      this.#settling = null;
      this.outbox.send({ act: "refresh" }, { replaceable: true });
    }, SETTLE_MS);
  }

  #listen() {
    const on = (name, handler) => this.root.addEventListener(name, handler);
    on("click", (event) => this.#click(event));
    on("keydown", (event) => this.#key(event));
    // The notebook takes Ctrl+S before it gets here, so the key's release is the first sign.
    on("keyup", ({ target, key, ctrlKey, metaKey }) => {
      if (key !== "s" || !(ctrlKey || metaKey) || !beingTyped.has(target)) return;
      this.#commit(target);
      this.copy.saveWhenCaughtUp();
    });
    on("input", ({ target }) => {
      beingTyped.add(target);
      if (!target.matches("[data-eager]")) return;
      this.#submit(target, { replaceable: true });
      this.#settleSoon();
    });
    on("change", ({ target }) => this.#commit(target));
    on("focusout", ({ target }) => {
      this.#commit(target);
      pointAt(this.root, null);
    });
    on("focusin", ({ target }) => {
      pointAt(this.root, target);
      this.#approach();
    });
    on("pointerenter", () => this.#approach());
    on("pointerover", ({ target }) => pointAt(this.root, target));
    on("pointermove", (event) => {
      const target = event.target.closest("[data-cells]");
      this.#point(target, target && cellUnder(target, event));
    });
    on("pointerdown", (event) => {
      const chart = event.button === 0 && event.target.closest(".wb-selectable");
      if (chart) dragAcross(chart, event, (...ends) => this.#send(chart, "span", ends));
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
    this.#picking = true;
    this.#send(item, "pick", [item.dataset.pick, ...(second ? ["second"] : [])]);
  }

  #click(event) {
    const target = event.target.closest("button, [data-pick], [data-cells]");
    if (target?.matches("[data-cells]")) this.#zoom(target, cellUnder(target, event));
    else if (target?.matches("[data-pick]")) {
      this.#pick(target, event.shiftKey || event.ctrlKey || event.metaKey);
    } else if (target?.matches("[data-copy]")) copyFrom(target);
    else if (target?.matches("[data-act]") && !this.#pressed.has(target)) {
      // A second press while the first is on its way must not start a second run.
      if (target.matches(".wb-run")) this.#pressed.add(target);
      this.#picking ||= target.matches(".wb-opener");
      this.#send(target, target.dataset.act, []);
    }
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
      const { to, act, arg } = target.dataset;
      this.outbox.send({ to, act: "discard", args: arg === undefined ? [act] : [act, arg] });
    } else if (key === "Escape") this.root.closest(".jp-Cell")?.focus();
    else if (target.matches("input") && key === "Enter") {
      // What stood in the way of a refused value may have gone.
      if (target.ariaInvalid) beingTyped.add(target);
      this.#commit(target);
    } else if (target.matches("[data-cells]") && (arrow || key === "Enter")) {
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
