// The app works without this script, which adds live updates, selection and shortcuts.

const PULSE_MS = 700;
const liveHtml = new Map(all("[data-live]").map((part) => [part.id, part.innerHTML]));
const boxes = () => all(".pick");
const focusedRow = () => document.activeElement.closest(".row");
let revision = document.body.dataset.revision;

function showSelection() {
  const count = boxes().filter((box) => box.checked).length;
  const bar = byId("bulk");
  if (bar) bar.hidden = !count;
  if (bar) byId("picked").textContent = `${count} selected`;
  const everything = byId("pick-all");
  if (!everything) return;
  everything.hidden = false;
  everything.checked = count > 0 && count === boxes().length;
  everything.indeterminate = count > 0 && !everything.checked;
}

function pickAll(isPicked) {
  for (const box of boxes()) box.checked = isPicked;
  showSelection();
}

// A ticked row keeps the statuses that it was ticked with, so a verdict given meanwhile is noticed.
function replaceLiveParts(fresh) {
  const picked = new Map(boxes().filter((box) => box.checked).map((box) => [box.id, box.value]));
  const focused = document.activeElement.id;
  for (const part of all("[data-live]", fresh)) {
    if (liveHtml.get(part.id) === part.innerHTML) continue;
    liveHtml.set(part.id, part.innerHTML);
    byId(part.id)?.replaceWith(part);
  }
  for (const [id, value] of picked) Object.assign(byId(id) ?? {}, { checked: true, value });
  if (document.activeElement === document.body) byId(focused)?.focus({ preventScroll: true });
  showSelection();
}

async function fetchPage(url) {
  const response = await fetch(url, { headers: { "Oddflow-Background": "1" } });
  if (!response.ok) throw response;
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

async function pulse() {
  try {
    const fresh = await fetchPage("/pulse");
    replaceLiveParts(fresh);
    const latest = fresh.body.dataset.revision;
    if (latest !== revision && document.querySelector("main [data-live]")) {
      replaceLiveParts(await fetchPage(location.href));
    }
    revision = latest;
    byId("stopped").hidden = byId("restarted").hidden = true;
  } catch (problem) {
    byId("restarted").hidden = problem.status !== 401;
    byId("stopped").hidden = problem.status === 401;
  }
}

async function keepFresh() {
  if (!document.hidden) await pulse();
  setTimeout(keepFresh, PULSE_MS);
}

async function complete(link) {
  const waiting = document.createElement("span");
  waiting.textContent = "Reading the rest…";
  link.replaceWith(waiting);
  try {
    byId("stored").replaceWith((await fetchPage(link.href)).getElementById("stored"));
  } catch {
    waiting.replaceWith(link);
  }
}

function move(step) {
  const rows = all(".row");
  if (!rows.length) byId(step > 0 ? "next" : "previous")?.click();
  rows[Math.max(rows.indexOf(focusedRow()) + step, 0)]?.querySelector(".open").focus();
}

function giveVerdict(status) {
  if (!boxes().some((box) => box.checked)) focusedRow()?.querySelector(".pick")?.click();
  const button = document.querySelector(`#verdict [value=${status}]`);
  if (button?.checkVisibility()) button.click();
}

if (revision) {
  document.addEventListener("change", ({ target }) => {
    if (target.id === "pick-all") pickAll(target.checked);
    else if (target.matches(".pick")) showSelection();
    else if (target.matches(".filters select")) target.form.requestSubmit();
  });
  byId("show-keys").hidden = false;
  onKeys({
    "/": () => byId("search").focus(),
    "?": () => byId("keys").togglePopover(),
    Escape: () => { byId("keys").hidePopover(); document.activeElement.blur(); },
    j: () => move(1),
    k: () => move(-1),
    x: () => focusedRow()?.querySelector(".pick")?.click(),
    n: () => byId("note")?.focus(),
    i: () => giveVerdict("investigating"),
    b: () => giveVerdict("benign"),
    m: () => giveVerdict("malicious"),
    u: () => byId("undo")?.click(),
  });
  addEventListener("pageshow", () => {
    // After Back, a menu must show what the page was made with and not what was chosen next.
    for (const form of all("form.filters")) form.reset();
    showSelection();
  });
  const address = new URL(location);
  if (address.searchParams.has("done")) { // The confirmation is no part of the view.
    address.searchParams.delete("done");
    history.replaceState(null, "", address);
  }
  if (byId("complete")) complete(byId("complete"));
  showSelection();
  setTimeout(keepFresh, PULSE_MS);
}
