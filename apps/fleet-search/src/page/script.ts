/** The page's script. Whatever comes from a cluster enters the page as a text node. */
export const SCRIPT = String.raw`
const API = "apis/search.karmada.io/v1alpha1/search/";
const PAGE = 100;
const $ = (id) => document.getElementById(id);
const fields = $("filters").elements;
const clusterOf = (object) => object.metadata.annotations["resource.karmada.io/cached-from-cluster"];
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const problems = {};
let token, picked, next, searching;
let pages = [""];
let refresh = () => {};

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function complain(about, text) {
  problems[about] = text;
  $("notice").textContent = [...new Set(Object.values(problems))].filter(Boolean).join("\n");
  $("notice").hidden = !$("notice").textContent;
}

async function get(path, query, signal) {
  const headers = token ? { authorization: "Bearer " + token } : {};
  const response = await fetch(API + path + "?" + new URLSearchParams(query), { headers, signal }).catch(() => {
    throw new Error("Cannot reach fleet-search. What is shown may be out of date.");
  });
  if ([401, 403].includes(response.status)) $("login").hidden = false;
  if (!response.ok) throw new Error((await response.json()).message);
  return response;
}

function age(timestamp) {
  const seconds = Math.max(0, (Date.now() - Date.parse(timestamp)) / 1000);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "m"]].find(([size]) => seconds >= size) ?? [1, "s"];
  return timestamp ? Math.floor(seconds / size) + unit : "";
}

function summary({ metadata, spec, status }) {
  if (metadata.deletionTimestamp) return "Terminating";
  if (typeof spec?.replicas === "number") return (status?.readyReplicas ?? 0) + "/" + spec.replicas + " ready";
  const ready = Array.isArray(status?.conditions) && status.conditions.find((each) => each?.type === "Ready");
  const text = status?.phase ?? (ready ? (ready.status === "True" ? "Ready" : "Not ready") : spec?.type);
  return typeof text === "string" ? text : "";
}

function identify(object) {
  const { name, namespace = "" } = object.metadata;
  return { kind: object.apiVersion + "/" + object.kind, cluster: clusterOf(object), namespace, name };
}

async function showYaml() {
  const shown = picked;
  $("detail").hidden = !shown;
  for (const row of $("rows").children) row.classList.toggle("picked", row.dataset.id === shown);
  if (!shown) return;
  const { cluster, namespace, name } = JSON.parse(shown);
  $("title").textContent = [cluster, namespace, name].filter(Boolean).join(" / ");
  const text = await get("objects", { ...JSON.parse(shown), output: "yaml" }).then(
    async (response) => (await response.text()) || "This object is gone.",
    (error) => error.message,
  );
  if (shown === picked && $("yaml").textContent !== text) $("yaml").textContent = text;
}

function pick(id) {
  picked = id;
  $("yaml").textContent = "";
  showYaml();
}

function showResults({ items, metadata, failures = [] }) {
  const behind = new Set(failures.map(({ cluster }) => cluster));
  // A row that stays is kept, and with it the focus and any click in progress.
  const rows = new Map([...$("rows").children].map((row) => [row.dataset.id, row]));
  const ids = items.map((object) => JSON.stringify(identify(object)));
  for (const [id, row] of rows) if (!ids.includes(id)) row.remove();
  items.forEach((object, at) => {
    const { cluster, namespace, name } = identify(object);
    const cells = [element("button", {}, name), object.kind, namespace, cluster, "", ""];
    const row = rows.get(ids[at]) ?? element("tr", { onclick: () => pick(ids[at]) }, ...cells.map((cell) => element("td", {}, cell)));
    Object.assign(row.dataset, { id: ids[at], created: object.metadata.creationTimestamp ?? "" });
    row.classList.toggle("behind", behind.has(cluster));
    row.cells[4].textContent = summary(object);
    row.cells[5].textContent = age(row.dataset.created);
    if ($("rows").children[at] !== row) $("rows").insertBefore(row, $("rows").children[at] ?? null);
  });
  next = metadata.continue;
  $("next").disabled = !next;
  $("previous").disabled = pages.length === 1;
  const count = items.length === 1 ? "1 object" : items.length + " objects";
  $("count").textContent = next || pages.length > 1 ? "Page " + pages.length + ", " + count : items.length ? count : "Nothing matches";
  for (const state of ["missing", "stale"]) {
    const names = [...new Set(failures.filter((each) => each.state === state).map(({ cluster }) => cluster))];
    const more = names.length > 8 ? " and " + (names.length - 8) + " more" : "";
    complain(state, names.length > 0 && "Results are " + state + " for " + names.slice(0, 8).join(", ") + more + ".");
  }
  if (!fields.namespace.value) setOptions($("namespaces"), items.flatMap((object) => object.metadata.namespace ?? []), 0);
}

function setOptions(list, values, fixed, label = (value) => value) {
  const chosen = list.value;
  const wanted = [...new Set([...values, ...(chosen ? [chosen] : [])])].sort((a, b) => label(a).localeCompare(label(b)));
  const present = [...list.children].slice(fixed);
  if (present.map((option) => option.value).join() === wanted.join()) return;
  for (const option of present) option.remove();
  list.append(...wanted.map((value) => new Option(label(value), value, false, value === chosen)));
}

const kindLabel = (value) => value.replace(/^(.*)\/(.*)$/, "$2 ($1)");

/** Shows a page of results, and shows it anew whenever a watch with the same filters tells of a change. */
async function search() {
  searching?.abort();
  const { signal } = (searching = new AbortController());
  const filters = Object.fromEntries(new FormData($("filters")));
  history.replaceState(null, "", "?" + new URLSearchParams(Object.entries(filters).filter(([, value]) => value)));
  const text = filters.q.trim();
  const query = { kind: filters.kind, cluster: filters.cluster, namespace: filters.namespace.trim() };
  query[/[=!(]/.test(text) ? "labelSelector" : "nameContains"] = text;
  let busy, due;
  const load = (refresh = async () => {
    due = true;
    if (busy) return;
    for (busy = true; due && !signal.aborted; await pause(200)) {
      due = false;
      try {
        showResults(await (await get("objects", { ...query, orderBy: "name", limit: PAGE, continue: pages.at(-1) }, signal)).json());
        complain("search");
        await showYaml();
      } catch (error) {
        if (!signal.aborted) complain("search", error.message);
      }
    }
    busy = false;
  });
  for (; !signal.aborted; await pause(2000)) {
    try {
      const response = await get("objects", { ...query, watch: true, sendInitialEvents: false, allowWatchBookmarks: true }, signal);
      for (const reader = response.body.getReader(); !(await reader.read()).done; ) load();
    } catch {
      // The list meets the same trouble, and tells of it.
      load();
    }
  }
}

async function showHealth() {
  try {
    const { items, hubError } = await (await get("clusters")).json();
    complain("hub", hubError ? "The list of clusters may be out of date: " + hubError : items.length === 0 && "No ResourceRegistry picks a cluster yet.");
    $("clusters").replaceChildren(
      ...items.map(({ name, state, objects, message, resources }) =>
        element(
          "li",
          { title: resources.map((each) => each.kind + ": " + each.state).join("\n") },
          element("div", {}, element("b", {}, name), element("span", { className: state }, state)),
          element("small", {}, objects.toLocaleString("en") + (objects === 1 ? " object" : " objects")),
          element("small", {}, message ?? ""),
        ),
      ),
    );
    setOptions(fields.cluster, items.map(({ name }) => name), 1);
    setOptions(fields.kind, items.flatMap(({ resources }) => resources.map((each) => each.apiVersion + "/" + each.kind)), 1, kindLabel);
  } catch (error) {
    complain("hub", error.message);
  }
  for (const row of $("rows").children) row.cells[5].textContent = age(row.dataset.created);
}

function turnTo(newPages) {
  pages = newPages;
  $("next").disabled = $("previous").disabled = true;
  $("results").scrollTop = 0;
}

for (const [name, value] of new URLSearchParams(location.search)) {
  const field = fields.namedItem(name);
  if (field?.options) field.add(new Option(name === "kind" ? kindLabel(value) : value, value));
  if (field) field.value = value;
}
$("filters").onsubmit = (event) => event.preventDefault();
$("filters").oninput = () => (turnTo([""]), search());
$("next").onclick = () => (turnTo([...pages, next]), refresh());
$("previous").onclick = () => (turnTo(pages.slice(0, -1)), refresh());
$("close").onclick = () => pick();
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") pick();
});
$("login").onsubmit = (event) => {
  event.preventDefault();
  token = $("login").elements.token.value.trim();
  $("login").reset();
  $("login").hidden = true;
  search();
  showHealth();
};
search();
for (;; await pause(1500)) await showHealth();
`;
