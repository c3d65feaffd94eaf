// Adds the query explorer and the buttons to a page that already reads without them.
// Its data is written by page_data.py. Users' text goes into the page only as text nodes, never as markup.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const PAGE_LENGTH = 10, TOP_LENGTH = 10, MORE_ITEMS = 200, MOST_CHOICES = 300;
const all = (selector) => [...document.querySelectorAll(selector)];
const grouped = (number) => number.toLocaleString("en-US");
const counted = (number, one, many) => `${grouped(number)} ${number === 1 ? one : many}`;
const cut = (text, most) => (text.length > most ? text.slice(0, most - 3) + "..." : text);
const percent = (perMille) => (perMille / 10).toFixed(1);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

// Images

for (const side of Object.values(data.images)) {
  let row = 0;
  side.positions = new Map(side.steps.map((step, at) => [(row += step), at]));
}

function image(sideName, row) {
  const side = data.images[sideName], at = side.positions.get(row);
  if (at === undefined) return { name: `row ${row}`, labels: {} };
  const cell = (column) => column.values[column.codes?.[at] ?? 0];
  const name = side.names[at] + side.ending, folder = name && side.folders && cell(side.folders);
  return {
    name: name || `row ${row}`,
    labels: Object.fromEntries(Object.entries(side.labels).map(([title, column]) => [title, cell(column)])),
    time: side.times[row],
    picture: side.pictures[row] || (folder && folder + (side.oddNames[at] ?? encodeURIComponent(name))),
  };
}

function labelTexts(labels) {
  return Object.entries(labels).filter(([, value]) => value).map((pair) => pair.join(" "));
}

function linkToQuery(row, text) {
  return Object.assign(element("a", "", text), { href: `#queries?search=row:${row}` });
}

function tile(side, row, { kind = "", title, remark, withTime }) {
  const { name, labels, time, picture } = image(side, row);
  const leadsOn = side === "query" && kind !== "query" && data.lists;
  const made = element(
    "div", `tile ${kind}`,
    element("b", "", title),
    picture && Object.assign(element("img"), { loading: "lazy", alt: "", src: picture }),
    remark && element("span", "gap", cut(remark, 80)),
    element("span", "labels", ...labelTexts(labels).flatMap((each) => [element("span", "", cut(each, 40)), " "])),
    withTime && time && element("span", "time", cut(time, 40)),
    element("span", "name", leadsOn ? linkToQuery(row, cut(name, 80)) : cut(name, 80)),
  );
  return Object.assign(made, { title: name });
}

function setUpPictures() {
  // A page that was moved away from its pictures falls back on their names.
  const drop = (picture) => {
    picture.remove();
    document.body.classList.add("moved");
  };
  document.addEventListener("error", ({ target }) => target.tagName === "IMG" && drop(target), true);
  all("img").filter((each) => each.currentSrc && each.complete && !each.naturalWidth).forEach(drop);
  document.getElementById("enlarge")?.addEventListener("click", ({ target }) => {
    target.setAttribute("aria-pressed", document.body.classList.toggle("large"));
  });
}

// Findings

function setUpFinding(details) {
  const { items, values } = data.findings[details.dataset.finding];
  const button = details.querySelector(":scope > button"), withTime = "times" in details.dataset;
  let drawn = Number(details.dataset.drawn);
  const one = (code, remark) => {
    const [side, row] = code < 0 ? ["query", -1 - code] : ["gallery", code];
    return tile(side, row, { title: `${side} row ${row}`, remark, withTime });
  };
  const draw = (item, value) =>
    item.length === 1
      ? one(item[0], value)
      : element("div", "pair", ...item.map((code) => one(code)), value && element("p", "gap", cut(value, 160)));
  const showMore = () => {
    const more = items.slice(drawn, drawn + MORE_ITEMS).map((item, at) => draw(item, values[drawn + at]));
    details.querySelector(".tiles, .pairs").append(...more);
    drawn += more.length;
    button.textContent = `Show more (${grouped(items.length - drawn)} left)`;
    button.hidden = drawn >= items.length;
  };
  button?.addEventListener("click", showMore);
  if (button) details.addEventListener("toggle", showMore, { once: true });
}

// The explorer. A query is known by its position in `data.lists`, where the worst comes first.

const lists = data.lists, form = document.querySelector(".controls");
const state = { view: "", page: 1 };
const FILTERS = new Map([
  ["missed", (at) => lists.matchCount[at] && lists.firstRank[at] !== 1],
  ["lost", (at) => lists.matchCount[at] && (!lists.firstRank[at] || lists.firstRank[at] > TOP_LENGTH)],
  ["found", (at) => lists.firstRank[at] === 1],
  ["unmatched", (at) => !lists.matchCount[at]],
]);
const lateness = (at) => (lists.matchCount[at] ? lists.firstRank[at] || Number.MAX_SAFE_INTEGER : 0);
const ORDERS = new Map([
  ["best", (found) => found.reverse().sort((a, b) => !lists.matchCount[a] - !lists.matchCount[b])],
  ["late", (found) => found.sort((a, b) => lateness(b) - lateness(a))],
  ["row", (found) => found.sort((a, b) => lists.rows[a] - lists.rows[b])],
]);

function results(kind, at) {
  const { starts, rows, ranks, gaps } = lists[kind];
  return rows.slice(starts[at], starts[at + 1]).map((row, place) => ({
    row,
    rank: ranks ? ranks[starts[at] + place] : place + 1,
    gap: gaps && lists.gaps[gaps[starts[at] + place]],
  }));
}

function standing(at, apInView) {
  if (!lists.matchCount[at]) return "no match to find";
  const first = lists.firstRank[at];
  return [
    apInView !== undefined && `AP ${percent(apInView)} in this view`,
    document.body.matches(".identities") && `AP ${percent(lists.ap[at])}${apInView === undefined ? "" : " overall"}`,
    first ? `first match at rank ${grouped(first)}` : "no match is listed",
  ].filter(Boolean).join(" · ");
}

function strip(at, view, isAlone) {
  const row = lists.rows[at], top = results("top", at), matches = results("matches", at);
  const ranked = (result, kind) => tile("gallery", result.row, { kind, title: `${result.rank} ${kind}`, remark: result.gap });
  const asMatch = ({ row, rank, gap }) =>
    tile("gallery", row, { kind: "match", title: rank ? `rank ${grouped(rank)}` : "not listed", remark: gap });
  const isMatch = (result) => matches.some((match) => match.rank === result.rank);
  // Beside the top of the list stands the first match, or in a camera pair's view the first from that camera.
  const isInView = (match) => !view?.camera || plainId(image("gallery", match.row).labels.camera) === plainId(view.camera);
  const first = matches.find(isInView), apInView = view?.ap?.[view.queries.indexOf(at)];
  const total = lists.matchCount[at];
  const best = matches.length < total ? `, of which the best ${matches.length}` : "";
  const details = element("details", "", element("summary", "", counted(total, "match", "matches") + best));
  const showMatches = () => details.append(element("div", "tiles", ...matches.map(asMatch)));
  details.addEventListener("toggle", showMatches, { once: true });
  details.open = isAlone;
  return element(
    "article", "card strip",
    element("h3", "", linkToQuery(row, cut(image("query", row).name, 80)), element("span", "standing", standing(at, apInView))),
    element(
      "div", "tiles",
      tile("query", row, { kind: "query", title: "query", withTime: true }),
      ...top.map((each) => ranked(each, isMatch(each) ? "match" : "wrong")),
      first && !top.some((each) => each.rank === first.rank) && asMatch(first),
    ),
    matches.length && details,
  );
}

let searchable;
function searchIndex() {
  return (searchable ??= lists.rows.map((row) => {
    const { name, labels } = image("query", row);
    return { labels, id: plainId(labels.id ?? ""), text: `${name} ${labelTexts(labels).join(" ")}`.toLowerCase() };
  }));
}

const plainId = (text) => text.toLowerCase().replace(/^0+(?=\d+$)/, "");

// A row number, or else a whole id, or else any part of a name or a label.
function searched(found, text) {
  const row = /^row[: ]\s*(\d+)$/.exec(text);
  if (row) return found.filter((at) => lists.rows[at] === Number(row[1]));
  const index = searchIndex(), id = plainId(text.replace(/^id[: ]\s*/, ""));
  if (id && index.some((each) => each.id === id)) return found.filter((at) => index[at].id === id);
  const name = text.split(/[\\/]/).pop() || text;
  const named = (part) => found.filter((at) => index[at].text.includes(part));
  return named(text).length ? named(text) : named(name);
}

function chosenQueries(view) {
  let found = view ? [...view.queries] : lists.rows.map((_, at) => at);
  const { search, show, sort } = form.elements, text = search.value.trim().toLowerCase();
  if (text) found = searched(found, text);
  if (FILTERS.has(show.value)) found = found.filter(FILTERS.get(show.value));
  for (const { name, value } of all(".controls [data-label]")) {
    if (value) found = found.filter((at) => searchIndex()[at].labels[name] === value);
  }
  return ORDERS.get(sort.value)?.(found) ?? found;
}

function address() {
  const parts = [["view", state.view], ...new FormData(form), ["page", state.page > 1 ? state.page : ""]];
  return `#queries?${new URLSearchParams(parts.filter(([, value]) => value))}`.replace(/\?$/, "");
}

function drawQueries() {
  const view = Object.hasOwn(data.views, state.view) ? data.views[state.view] : null;
  const found = chosenQueries(view), pages = Math.max(Math.ceil(found.length / PAGE_LENGTH), 1);
  state.page = Math.min(Math.max(state.page, 1), pages);
  const shown = found.slice((state.page - 1) * PAGE_LENGTH, state.page * PAGE_LENGTH);
  const strips = shown.map((at) => strip(at, view, found.length === 1));
  const none = element("p", "card soft", "No query on this page fits. Clear the search or the filters.");
  document.getElementById("lists").replaceChildren(...(strips.length ? strips : [none]));
  const lacking = view && view.total - view.queries.length;
  document.getElementById("count").replaceChildren(
    element("b", "", view ? `${view.title}: ` : ""),
    counted(found.length, "query", "queries") + (lacking ? `; the page lacks ${grouped(lacking)} more` : ""),
  );
  document.getElementById("clear").hidden = address() === "#queries";
  document.getElementById("page").textContent = `Page ${grouped(state.page)} of ${grouped(pages)}`;
  const [previous, next] = all(".pages button");
  [previous.disabled, next.disabled] = [state.page === 1, state.page === pages];
}

function change(changes) {
  Object.assign(state, { page: 1 }, changes);
  drawQueries();
  try {
    history.replaceState(null, "", address());
  } catch {
    // A notebook's frame has no address of its own.
  }
}

function goToQueries() {
  const section = document.getElementById("queries");
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}

function followAddress() {
  const [anchor, query] = location.hash.split(/\?(.*)/s);
  if (anchor !== "#queries") return;
  const asked = new URLSearchParams(query);
  for (const control of form.elements) {
    control.value = asked.get(control.name) ?? "";
    if (control.selectedIndex < 0) control.selectedIndex = 0;
  }
  Object.assign(state, { view: asked.get("view") ?? "", page: parseInt(asked.get("page")) || 1 });
  drawQueries();
  goToQueries();
}

function labelFilter([name, { values }]) {
  const choices = values.filter(Boolean).sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  if (name === "id" || choices.length < 2 || choices.length > MOST_CHOICES) return [];
  const select = element("select", "", new Option("Any", ""), ...choices.map((each) => new Option(cut(each, 40), each)));
  select.name = select.dataset.label = name;
  return element("label", "", name[0].toUpperCase() + name.slice(1), select);
}

function setUpExplorer() {
  form.lastElementChild.before(...Object.entries(data.images.query.labels).flatMap(labelFilter));
  for (const link of all("[data-state]")) link.setAttribute("href", `#queries?${link.dataset.state}`);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => change({}));
  document.getElementById("clear").addEventListener("click", () => {
    form.reset();
    change({ view: "" });
    form.elements.search.focus();
  });
  for (const button of all(".pages button")) {
    button.addEventListener("click", () => {
      change({ page: state.page + Number(button.dataset.step) });
      goToQueries();
    });
  }
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
    event.preventDefault();
    goToQueries();
    form.elements.search.select();
    form.elements.search.focus();
  });
  window.addEventListener("hashchange", followAddress);
  drawQueries();
  followAddress();
}

// Links and buttons

// In a notebook's frame, the browser would resolve these links against the notebook's own address.
function followLink(event) {
  const target = event.target.closest("a")?.getAttribute("href");
  if (!target?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (target === "#queries" && lists) location.hash = address();
  else location.hash = target;
  if (target.startsWith("#queries")) followAddress();
  else document.getElementById(target.slice(1))?.scrollIntoView();
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy), label = (button.dataset.label ??= button.textContent);
  try {
    await navigator.clipboard.writeText(source ? source.textContent : location.href.split("#")[0] + address());
    button.textContent = "Copied";
  } catch {
    if (source) getSelection().selectAllChildren(source);
    button.textContent = source && document.execCommand("copy") ? "Copied" : "Copying is blocked";
  }
  setTimeout(() => (button.textContent = label), 1500);
}

function showWhetherItScrolls(box) {
  const update = () => box.classList.toggle("overflows", box.scrollLeft + box.clientWidth < box.scrollWidth - 1);
  box.addEventListener("scroll", update);
  new ResizeObserver(update).observe(box);
}

all(".controls, .pages, #enlarge, [data-copy]").forEach((each) => (each.hidden = false));
all("[data-copy]").forEach((button) => button.addEventListener("click", () => copy(button)));
all("[data-finding]").forEach(setUpFinding);
all(".scroll, .top nav").forEach(showWhetherItScrolls);
document.addEventListener("click", followLink);
setUpPictures();
if (lists) setUpExplorer();
