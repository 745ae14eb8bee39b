// Keeps a panel's static copy up to date in the notebook's document. Python's own way to update an
// output ends when the page is reloaded. JupyterLab and Notebook 7 give us the document instead.

class SavedCopy {
  #saveAgain = false;
  #saving = false;

  // `isBehind` tells whether Python has yet to answer something that the copy should show.
  constructor(model, isBehind) {
    this.context = model.widget_manager?.context;
    this.available = Boolean(this.context?.model?.cells);
    this.isBehind = isBehind;
    this.onSave = (_, state) => {
      this.#saving = state === "started";
      if (state === "completed") this.saveIfDue();
      else this.#saveAgain = this.#saving && isBehind();
    };
    if (this.available) this.context.saveState.connect(this.onSave);
  }

  close() {
    if (this.available) this.context.saveState.disconnect(this.onSave);
  }

  write(id, data) {
    for (const { outputs } of this.available ? this.context.model.cells : []) {
      for (let place = 0; place < (outputs?.length ?? 0); place++) {
        const { metadata } = outputs.get(place);
        if (metadata.workbench_copy_of !== id) continue;
        outputs.set(place, { output_type: "display_data", data, metadata });
      }
    }
  }

  saveWhenCaughtUp() {
    this.#saveAgain = this.available;
  }

  // A save that began too early is made again, but only once it has ended: Jupyter takes two saves
  // that overlap for a change by another program. The timer lets us see a save by another panel.
  saveIfDue() {
    if (!this.#saveAgain) return;
    setTimeout(() => {
      if (this.#saveAgain && !this.#saving && !this.isBehind()) this.context.save();
    });
  }
}
