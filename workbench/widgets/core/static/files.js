// The clipboard, and files for the browser to save.

const COPIED_MS = 1200;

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

async function copyFrom(button) {
  const label = button.textContent;
  getSelection().selectAllChildren(button.parentElement.querySelector("code") ?? button);
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
  } catch {
    if (!copyByCommand(button.dataset.copy)) return;
  }
  if (label === "Copied") return;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = label), COPIED_MS);
}

function download(name, data) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([data]));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
