"use strict";
// Where the data comes from: the server, or the report that this page is part of.

class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

const TOKEN = "driftline.token";

async function ask(path, body) {
  const token = localStorage.getItem(TOKEN);
  const headers = { ...(token && { Authorization: `Bearer ${token}` }), "Content-Type": "application/json" };
  const request = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, request).catch(() => {
    throw new Refusal("driftline web does not answer");
  });
  if (!response.ok) throw new Refusal(await response.text(), response.status);
  return response.json();
}

const serverSource = {
  isLive: true,
  status: () => ask("status"),
  incidents: (query) => ask(`incidents?${new URLSearchParams(query)}`),
  incident: (id) => ask(`incident?${new URLSearchParams({ id })}`),
  stream: (family, stream) => ask("stream", { family, stream }),
  fleet: () => ask("fleet"),
};

function reportSource(report) {
  const need = (found, what) => found ?? Promise.reject(new Refusal(`this report does not hold ${what}`, 404));

  function search({ search = "", stream, kind, state, order, limit }) {
    const words = search.toLowerCase().split(/\s+/);
    const key = order === "strongest" ? "score" : "opened_at";
    const rows = report.incidents
      .map((incident) => incident.row)
      .filter((row) => words.every((word) => row.text.includes(word)))
      .filter((row) => (!kind || row.kind === kind) && (!stream || row.stream === stream))
      .sort((a, b) => b[key] - a[key]);
    const open = rows.filter((row) => row.closed_at === null);
    const closed = rows.filter((row) => row.closed_at !== null);
    const shown = state === "open" ? open : state === "closed" ? closed : [...open, ...closed];
    return { rows: shown.slice(0, limit), open: open.length, closed: closed.length };
  }

  return {
    isLive: false,
    report,
    status: async () => ({ name: report.name, status: "report" }),
    incidents: async (query) => search(query),
    incident: async (id) =>
      need(
        report.incidents.find((each) => each.row.incident === id),
        "that incident",
      ),
    stream: async (family, name) =>
      need(
        report.streams.find((each) => each.stream === name && (!family || each.family === family)),
        "that stream",
      ),
    fleet: async () => report.fleet,
  };
}

const embedded = document.getElementById("report");
const source = embedded ? reportSource(JSON.parse(embedded.textContent)) : serverSource;
