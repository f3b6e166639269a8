"use strict";
// What the report and the app both use: copying, and keys that work outside of fields.

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

async function copy(button) {
  const code = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch { // Pages served over plain HTTP have no clipboard API.
    getSelection().selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  }
  setTimeout(() => { button.textContent = "Copy"; }, 2000);
}

function onKeys(actions) {
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("input:not([type=checkbox]), select, textarea");
    if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    if (isTyping && event.key !== "Escape") return;
    event.preventDefault();
    actions[event.key]();
  });
}

for (const button of all(".copy button")) {
  button.hidden = false;
  button.addEventListener("click", () => copy(button));
}
