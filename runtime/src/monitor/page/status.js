// Draws /status once a second. Whatever the server says becomes a text node, never markup.
"use strict";

const TONES = {
  ok: "good", running: "good", standby: "busy", warming: "busy", taking: "busy", restoring: "busy",
  starting: "busy", stopping: "wary", retrying: "wary", paused: "wary", blocked: "wary",
  retried: "wary", skipped: "wary", dead_lettered: "wary",
  kafka_unreachable: "bad", stopped: "bad", stuck: "bad", partition_stopped: "bad", app_stopped: "bad",
};
const POLL_MS = 1000;
const PATIENCE_MS = 15000;

const byId = (id) => document.getElementById(id);
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");
const nameOf = (partition) => `${partition.processor}/${partition.partition}`;
const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const quiet = (text) => html("span", { class: "quiet" }, text);
const pill = (word) => html("span", { class: `pill ${TONES[word] ?? ""}` }, word.replace("_", " "));

// What has not changed is left alone, so that it can be selected, focused and clicked.
function show(node, ...children) {
  const fresh = children.map((child) => (child instanceof Node ? child : new Text(child)));
  if (fresh.length !== node.childNodes.length) return node.replaceChildren(...fresh);
  fresh.forEach((child, i) => {
    const old = node.childNodes[i];
    if (child.nodeType === Node.ELEMENT_NODE && old.cloneNode().isEqualNode(child.cloneNode())) {
      show(old, ...child.childNodes);
    } else if (!old.isEqualNode(child)) {
      old.replaceWith(child);
    }
  });
}

function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, size)) / 10));
  return `${(size / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function describeProcess(member) {
  if (!member) return quiet("nobody");
  if (member.self) return "this process";
  const name = member.name ?? `${member.host}, pid ${member.pid}`;
  return /^[\w.:[\]-]+$/.test(member.http ?? "") ? html("a", { href: `http://${member.http}/` }, name) : name;
}

function showTiles({ partitions, members, errors }) {
  const sum = (field) => partitions.reduce((total, partition) => total + (partition[field] ?? 0), 0);
  const owned = partitions.filter((partition) => partition.owner?.self);
  const standing = partitions.filter((partition) => partition.standbys.some((standby) => standby.self));
  const covered = partitions.filter((partition) => partition.standbys.some((standby) => standby.warm));
  const tile = (id, figure, unit, note) => {
    show(byId(id), figure, html("small", {}, unit));
    show(byId(`${id}-note`), note);
  };
  tile("owned", whole(owned.length), `of ${whole(partitions.length)}`, `and standing by for ${whole(standing.length)}`);
  tile("members", whole(members.length), "", `a warm standby for ${count(covered.length, "partition")}`);
  tile("rows", brief(sum("rows")), "rows", `${bytes(sum("memory_bytes"))} in memory`);
  tile("last-error", errors.length ? clock(errors[0].at_ms) : "none", "",
       errors.length ? errors[0].outcome.replace("_", " ") : "since the process started");
}

// The least round number that is not below `value`, and has a whole half.
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return unit * [1, 2, 4, 6, 8, 10].find((factor) => factor * unit >= Math.max(2, value));
}

function showChart(id, unit, points) {
  const box = byId(id).querySelector(".chart");
  const [left, right, top, bottom] = [42, box.clientWidth - 1, 8, 118];
  const end = points.at(-1)?.[0] ?? Date.now();
  const start = Math.min(points[0]?.[0] ?? end, end - 30000);
  const most = roundUp(Math.max(0, ...points.map(([, value]) => value)));
  const x = (time) => left + ((right - left) * (time - start)) / (end - start);
  const y = (value) => bottom - ((bottom - top) * value) / most;
  const line = points.map(([time, value]) => `${x(time)},${y(value)}`).join(" ");
  const label = (at, anchor, text) => svg("text", { ...at, "text-anchor": anchor }, text);

  show(byId(id).querySelector(".figure"), points.length ? whole(points.at(-1)[1]) : "–", html("small", {}, unit));
  show(box, svg("svg", { role: "img", "aria-label": `${id} over time` },
    ...[0, most / 2, most].flatMap((value) => [
      svg("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
      label({ x: left - 8, y: y(value) + 4 }, "end", brief(value)),
    ]),
    label({ x: left, y: 136 }, "start", clock(start)),
    label({ x: right, y: 136 }, "end", clock(end)),
    svg("polygon", { points: `${x(points[0]?.[0] ?? end)},${bottom} ${line} ${right},${bottom}` }),
    svg("polyline", { points: line })));
}

function conditionOf({ condition, restored, call_ms }) {
  const parts = [pill(condition)];
  if (restored !== undefined) {
    parts.push(html("progress", { value: restored, "aria-label": "restored" }), quiet(`${Math.floor(100 * restored)}%`));
  }
  if (call_ms !== undefined) parts.push(quiet(` for ${whole(call_ms / 1000)} s`));
  return parts;
}

let before = { at: 0, records: new Map() };

function showPartitions(partitions) {
  const now = { at: performance.now(), records: new Map(partitions.map((p) => [nameOf(p), p.records])) };
  const number = (label, value) =>
    html("td", { class: "number", "data-label": label }, ...(Number.isFinite(value) ? [whole(Math.max(0, value))] : []));
  const standby = (member) => html("div", {}, describeProcess(member), member.warm ? "" : quiet(" warming"));
  show(byId("partitions"), ...partitions.flatMap((partition) => {
    const processed = partition.records - before.records.get(nameOf(partition));
    const row = html("tr", {},
      html("td", {}, nameOf(partition)),
      html("td", {}, ...conditionOf(partition)),
      html("td", { "data-label": "Owner" }, describeProcess(partition.owner)),
      html("td", { "data-label": "Standbys" }, ...(partition.standbys.length ? partition.standbys.map(standby) : [quiet("none")])),
      number("Records/s", (1000 * processed) / (now.at - before.at)),
      number("Lag", partition.lag),
      number("Rows", partition.rows));
    if (!partition.cause) return [row];
    return [row, html("tr", { class: `cause ${TONES[partition.condition]}` }, html("td", { colspan: 7 }, partition.cause))];
  }));
  before = now;
}

function describeError(error) {
  const facts = [
    clock(error.at_ms),
    error.processor && nameOf(error),
    error.topic && `${error.topic} at ${error.offset}`,
    error.times > 1 && count(error.times, "time"),
  ];
  return html("li", {}, pill(error.outcome), quiet(facts.filter(Boolean).join(" · ")),
              html("p", {}, error.message ?? "Its text needs the token."));
}

function showStatus(status) {
  const self = status.members.find((member) => member.self);
  document.title = `${status.app}: ${status.status}`;
  show(byId("app"), status.app);
  show(byId("process"), self ? `${self.host}, pid ${self.pid}` : "");
  show(byId("health"), pill(status.status));
  byId("outage").hidden = status.status !== "kafka_unreachable";
  showTiles(status);
  showChart("throughput", "records a second, here", status.history.map(([time, rate]) => [time, rate]));
  showChart("lag", "records behind, here", status.history.map(([time, , lag]) => [time, lag]));
  showPartitions(status.partitions);
  show(byId("errors"), ...(status.errors.length ? status.errors.map(describeError) : [html("li", {}, "None.")]));
  show(byId("table"), ...status.tables.map(({ processor, table, type }) =>
    html("option", { value: `${processor}/${table}` }, `${processor} / ${table} (${type})`)));
  if (!status.trusted) byId("token-field").hidden = false;
}

// The token stays in its field: it is never stored, and never part of a URL.
function ask(path) {
  const token = byId("token").value.replace(/[^!-~]/g, "");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  return fetch(path, { headers, signal: AbortSignal.timeout(PATIENCE_MS) });
}

async function poll() {
  const status = await ask("status").then((response) => response.json()).catch(() => null);
  setTimeout(poll, POLL_MS);
  byId("away").hidden = Boolean(status?.partitions);
  if (status?.partitions) showStatus(status);
}

// JavaScript's numbers would round a large one.
const keepDigits = (_, value, context) =>
  typeof value === "number" && JSON.rawJSON ? JSON.rawJSON(context.source) : value;

function describeAnswer(text) {
  const answer = JSON.parse(text);
  if (!answer.error) {
    const { processor, partition, table, ...row } = JSON.parse(text, keepDigits);
    return [html("p", { class: "quiet" }, `Committed in ${nameOf(answer)}`), html("pre", {}, JSON.stringify(row, null, 2))];
  }
  const owner = ({ partition, owner }) =>
    html("p", { class: "quiet" }, `Partition ${partition} is owned by `, describeProcess(owner));
  const elsewhere = [...(answer.owner && !answer.owner.self ? [answer] : []), ...(answer.unsearched ?? [])];
  return [html("p", {}, answer.error[0].toUpperCase() + answer.error.slice(1) + "."), ...elsewhere.map(owner)];
}

let lookUps = 0;

async function lookUp(event) {
  event.preventDefault();
  const [processor, table] = byId("table").value.split("/");
  const query = new URLSearchParams({ processor, table, [byId("spelling").value]: byId("key").value });
  if (byId("partition").value.trim()) query.set("partition", byId("partition").value.trim());
  const turn = ++lookUps;
  show(byId("answer"), html("p", { class: "quiet" }, "Asking…"));
  const answer = await ask(`state?${query}`).then((response) => response.text()).then(describeAnswer)
    .catch(() => [html("p", {}, "The process does not answer.")]);
  if (turn === lookUps) show(byId("answer"), ...answer);
}

byId("look-up").addEventListener("submit", lookUp);
poll();
