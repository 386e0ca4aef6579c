"use strict";
// The list of incidents.

const PAGE_ROWS = 100;
const MOST_ROWS = 2000;
const stateOf = (row) => (row.closed_at === null ? "open" : "closed");

function incidentRows(rows) {
  return html(
    "ol.rows",
    rows.map((row) =>
      html(
        "li",
        html(
          `a.row.${stateOf(row)}`,
          { href: link("incident", row.incident) },
          html("i.dot", { role: "img", "aria-label": stateOf(row) }),
          html("b.stream", row.stream),
          html("span.summary", row.summary, row.verdict && html("span.tag", row.verdict)),
          html("span.score", row.score === null ? KINDS[row.kind] : [html("small", "score "), scoreText(row.score)]),
          html("span.when", ago(row.opened_at), html("small", lasted(row))),
        ),
      ),
    ),
  );
}

const lasted = (row) =>
  row.closed_at === null ? "open" : `lasted ${duration(row.closed_at - row.opened_at, row.opened_at)}`;

function incidentsPage(page) {
  const defaults = { search: "", state: "", kind: "", order: source.isLive ? "newest" : "strongest" };
  const query = { limit: PAGE_ROWS };
  for (const name in defaults) query[name] = page.query.get(name) ?? defaults[name];
  const [heading, list] = [html("h1", "Incidents"), html("div.part")];

  const change = (name) => (value) => {
    Object.assign(query, { [name]: value, limit: PAGE_ROWS });
    const chosen = new URLSearchParams(
      Object.keys(defaults)
        .filter((n) => query[n] !== defaults[n])
        .map((n) => [n, query[n]]),
    );
    history.replaceState(null, "", `#/?${chosen}`.replace(/\?$/, ""));
    refresh();
  };
  const more = () => {
    query.limit = Math.min(4 * query.limit, MOST_ROWS);
    refresh();
  };
  const search = html("input", {
    type: "search",
    value: query.search,
    placeholder: "Search streams, features and tags",
    "aria-label": "Search",
    input: () => change("search")(search.value),
  });
  page.show(
    "Incidents",
    heading,
    source.report && reportTotals(source.report),
    html(
      "div.line.filters",
      search,
      choice(
        "State",
        [
          ["", "Open and closed"],
          ["open", "Open"],
          ["closed", "Closed"],
        ],
        query.state,
        change("state"),
      ),
      choice("Kind", [["", "Every kind"], ...Object.entries(KINDS)], query.kind, change("kind")),
      choice(
        "Order",
        [
          ["newest", "Newest first"],
          ["strongest", "Strongest first"],
        ],
        query.order,
        change("order"),
      ),
    ),
    list,
  );

  const refresh = page.watch(
    () => source.incidents(query),
    (found) => {
      const total = query.state ? found[query.state] : found.open + found.closed;
      const isFiltered = query.search || query.kind || query.state;
      fill(heading, count(found.open, "open incident"), html("small", `${found.closed.toLocaleString("en")} closed`));
      fill(
        list,
        total
          ? html("div.card.flush", incidentRows(found.rows))
          : html("p.empty", isFiltered ? "No incident matches." : "No incidents."),
        found.rows.length < total &&
          note(
            `${found.rows.length.toLocaleString("en")} of ${total.toLocaleString("en")} are shown. `,
            query.limit < MOST_ROWS && html("button", { click: more }, "Show more"),
          ),
        found.dropped > 0 && note(`${count(found.dropped, "older incident")} had to make room.`),
      );
    },
  );
}

function reportTotals({ name, totals, incidents }) {
  const kept = incidents.length < totals.incidents ? ` This report holds the strongest ${incidents.length}.` : "";
  const counts = [
    count(totals.records, "record"),
    count(totals.streams, "stream"),
    count(totals.incidents, "incident"),
  ];
  return note(`${name}: ${counts.join(", ")}.${kept}`);
}
