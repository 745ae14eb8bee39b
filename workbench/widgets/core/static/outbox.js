// Sends events in order. Of those that only say where something is now, the latest is enough.

class Outbox {
  #waiting = null;
  unanswered = 0;
  view = Math.random().toString(36);

  // `failed` is called if a message cannot be sent, as when the kernel has gone.
  constructor(model, root, failed) {
    Object.assign(this, { model, root, failed });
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
    try {
      this.model.send({ ...event, view: this.view });
    } catch {
      this.failed();
    }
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
