// The page reads in full without this script, which adds filters and shortcuts.
// The address holds the whole view, as in #incident-ID?host=10.0.0.1, so Back and reload restore it.

const MOST_LANES = 10;
const incidents = all(".incident");
const controls = ["search", "host", "kind", "severity"].map(byId);
const [search, host, kind, severity] = controls;
const lanes = new Map(all(".lane[data-id]").map((lane) => [lane.dataset.id, lane]));
let anchor = "";
let showsAllLanes = false;

// Neighbours are left out: a search for a host should find what it did, not what it resembles.
const texts = new Map(incidents.map((incident) => {
  const parts = all(":scope > summary, dd, .samples tbody", incident);
  const text = [incident.dataset.hosts, ...parts.map((part) => part.textContent)].join(" ");
  return [incident, text.toLowerCase()];
}));

const lists = (list, item) => list.split(" ").includes(item);

function finder(word) {
  const [, port, protocol] = word.match(/^:?(\d{1,5})(\/[a-z]+)?$/) ?? [];
  if (port) {
    const isIt = (each) => (protocol ? each === port + protocol : each.startsWith(`${port}/`));
    return (incident) => incident.dataset.ports.split(" ").some(isIt);
  }
  const literal = word.replace(/[^\w]/g, "\\$&");
  const isAddress = /^\d+(\.\d+){3}$/.test(word); // 10.0.0.1 must not find 10.0.0.12.
  const pattern = new RegExp(isAddress ? `(^|\\D)${literal}(?!\\d)` : literal);
  return (incident) => pattern.test(texts.get(incident));
}

function applyFilters() {
  const words = search.value.toLowerCase().replace(/\bport\s+(?=\d)/g, "").split(/\s+/);
  const finders = words.filter(Boolean).map(finder);
  for (const incident of incidents) {
    const facts = incident.dataset;
    incident.hidden = !(
      finders.every((finds) => finds(incident))
      && (!host.value || lists(facts.hosts, host.value))
      && (!kind.value || facts.kind === kind.value)
      && (!severity.value || facts.severity === severity.value)
    );
  }
  const shown = incidents.filter((incident) => !incident.hidden);
  const filters = controls.filter((each) => each.value).map((each) => `${each.id} “${each.value}”`);
  byId("shown").textContent = shown.length ? `Showing ${shown.length} of ${incidents.length}` : "Nothing matches";
  byId("clear").hidden = byId("filtered").hidden = !filters.length;
  byId("filtered").textContent = `Filtered by ${filters.join(", ")}: ${shown.length} of ${incidents.length} incidents.`;
  showStories(filters.length > 0);
  showLanes(shown, filters.length ? "matching " : "");
}

function showStories(isFiltered) {
  const hasMatch = (story) => story.dataset.incidents.split(" ").some((id) => byId(id)?.hidden === false);
  for (const story of all(".story")) story.hidden = isFiltered && !hasMatch(story);
  if (byId("stories")) byId("stories").hidden = all(".story").every((story) => story.hidden);
}

function showLanes(shown, matching) {
  const drawn = showsAllLanes ? shown : shown.slice(0, MOST_LANES);
  const ids = new Set(drawn.map((incident) => incident.id));
  for (const [id, lane] of lanes) lane.hidden = !ids.has(id);
  const noun = `${matching}incident${shown.length === 1 ? "" : "s"}`;
  const isCut = drawn.length < shown.length;
  byId("lanes").textContent = `${isCut ? `The worst ${drawn.length} of ` : ""}${shown.length} ${noun}`;
  byId("more-lanes").hidden = shown.length <= MOST_LANES;
  byId("more-lanes").textContent = isCut ? "Show all" : `Show ${MOST_LANES}`;
}

function writeAddress(method = "pushState") {
  const filters = new URLSearchParams(controls.filter((each) => each.value).map((each) => [each.id, each.value]));
  const fragment = `#${anchor}${filters.size ? `?${filters}` : ""}`;
  if (fragment !== (location.hash || "#")) history[method](null, "", fragment);
}

function readAddress() {
  const [name, query] = location.hash.slice(1).split("?");
  const filters = new URLSearchParams(query);
  for (const control of controls) control.value = filters.get(control.id) ?? "";
  if (anchor !== name && byId(anchor)?.matches(".incident")) byId(anchor).open = false;
  anchor = name;
  applyFilters();
  reveal();
}

function reveal() {
  const target = byId(anchor);
  if (!target) return;
  if (target.hidden) setFilters("");
  if (target.matches("details")) {
    target.open = true;
    target.querySelector("summary").focus();
  }
  target.scrollIntoView();
}

function setFilters(value) {
  for (const control of controls) control.value = value;
  applyFilters();
}

function clearFilters() {
  setFilters("");
  writeAddress();
}

function move(step) {
  const shown = incidents.filter((incident) => !incident.hidden);
  const place = shown.indexOf(document.activeElement.closest(".incident"));
  shown[Math.max(place + step, 0)]?.querySelector("summary").focus();
}

function onFilter(event) {
  // One search is one step back, however many letters it has.
  const isMoreTyping = event.target === search && /[?&]search=/.test(location.hash);
  anchor = "";
  applyFilters();
  writeAddress(isMoreTyping ? "replaceState" : "pushState");
}

function onClick(event) {
  const link = event.target.closest("a[href^='#']");
  const incident = event.target.closest(":is(.incident, .story) > summary")?.parentElement;
  if (link) { // Following it as it stands would drop the filters.
    event.preventDefault();
    anchor = link.hash.slice(1);
    reveal();
    writeAddress();
  } else if (incident && (!incident.open || anchor === incident.id)) {
    anchor = incident.open ? "" : incident.id;
    writeAddress(incident.open ? "replaceState" : "pushState");
  }
}

if (incidents.length) {
  byId("filters").hidden = false;
  byId("filters").addEventListener("input", onFilter);
  byId("clear").addEventListener("click", () => { clearFilters(); search.focus(); });
  byId("more-lanes").addEventListener("click", () => { showsAllLanes = !showsAllLanes; applyFilters(); });
  search.addEventListener("keydown", (event) => {
    if (event.key === "Enter") { event.preventDefault(); move(1); }
  });
  document.addEventListener("click", onClick);
  onKeys({ Escape: clearFilters, "/": () => search.focus(), j: () => move(1), k: () => move(-1) });
  addEventListener("popstate", readAddress);
  addEventListener("pageshow", readAddress);
  readAddress();
}
