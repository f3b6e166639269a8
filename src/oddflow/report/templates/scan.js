"use strict";
// The page reads in full without this script, which adds filters, shortcuts and copying.

const byId = (id) => document.getElementById(id);
const incidents = [...document.querySelectorAll(".incident")];
const [search, host, kind, severity] = ["search", "host", "kind", "severity"].map(byId);
const controls = [search, host, kind, severity];

// Neighbours are left out: a search for a host should find what it did, not what it resembles.
const texts = new Map(incidents.map((incident) => {
  const parts = incident.querySelectorAll(":scope > summary, dd, .samples tbody");
  const text = [incident.dataset.host, ...[...parts].map((part) => part.textContent)].join(" ");
  return [incident, text.toLowerCase()];
}));

function finder(word) {
  const literal = word.replace(/[^\w]/g, "\\$&");
  const isAddress = /^\d+(\.\d+){3}$/.test(word); // 10.0.0.1 must not find 10.0.0.12.
  return new RegExp(isAddress ? `(^|\\D)${literal}(?!\\d)` : literal);
}

function applyFilters() {
  const finders = search.value.toLowerCase().split(/\s+/).filter(Boolean).map(finder);
  for (const incident of incidents) {
    const facts = incident.dataset;
    incident.hidden = !(
      finders.every((pattern) => pattern.test(texts.get(incident)))
      && (!host.value || ` ${facts.host}`.includes(` ${host.value} `))
      && (!kind.value || facts.kind === kind.value)
      && (!severity.value || facts.severity === severity.value)
    );
  }
  const count = incidents.filter((incident) => !incident.hidden).length;
  byId("shown").textContent = count ? `Showing ${count} of ${incidents.length}` : "Nothing matches";
  byId("clear").hidden = controls.every((control) => !control.value);
}

function clearFilters() {
  for (const control of controls) control.value = "";
  applyFilters();
}

function move(step) {
  const shown = incidents.filter((incident) => !incident.hidden);
  const place = shown.indexOf(document.activeElement.closest(".incident"));
  shown[Math.max(place + step, 0)]?.querySelector("summary").focus();
}

function reveal(fragment) {
  const incident = incidents.find((each) => `#${each.id}` === fragment);
  if (!incident) return;
  if (incident.hidden) clearFilters();
  incident.open = true;
  incident.querySelector("summary").focus();
  incident.scrollIntoView();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const typing = controls.includes(event.target);
  if (event.key === "Escape") clearFilters();
  else if (event.key === "Enter" && event.target === search) move(1);
  else if (event.key === "/" && !typing) search.focus();
  else if (event.key === "j" && !typing) move(1);
  else if (event.key === "k" && !typing) move(-1);
  else return;
  event.preventDefault();
}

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

if (incidents.length) {
  byId("filters").hidden = false;
  byId("filters").addEventListener("input", applyFilters);
  byId("clear").addEventListener("click", () => { clearFilters(); search.focus(); });
  document.addEventListener("keydown", onKey);
  for (const button of document.querySelectorAll(".copy button")) {
    button.hidden = false;
    button.addEventListener("click", () => copy(button));
  }
  for (const lane of document.querySelectorAll(".lane")) {
    lane.addEventListener("click", (event) => { event.preventDefault(); reveal(lane.hash); });
  }
  addEventListener("hashchange", () => reveal(location.hash));
  applyFilters();
  reveal(location.hash);
}
