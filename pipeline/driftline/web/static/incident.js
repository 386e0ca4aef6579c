"use strict";
// One incident: what is wrong, how it came about, and what else broke.

const REASONS = {
  recovered: "Recovered",
  "new-normal": "Became the new normal",
  returned: "Records came back",
  expected: "Marked as expected",
  expired: "The stream expired",
};

function incidentPage(page, id) {
  const [top, charts, together, score, details] = ["part", "stack", "part", "part", "part"].map((kind) =>
    html(`div.${kind}`),
  );
  let incident, isFollowing;
  let live = [];

  function drawCharts() {
    const { row, views } = incident;
    const records = withRecords(views.map(recordsOf).reduce(withRecords, []), live);
    const axis = timeAxis(records, { start: row.opened_at, end: row.closed_at, isSilence: row.kind === "silence" });
    fill(
      charts,
      featureCards(incident, records, axis),
      !views.length && note("No records were kept of this incident."),
    );
    fill(score, card("Score", "3 is one normal record in 1,000", scoreChart(records, axis, 120)));
  }

  page.watch(
    () => source.incident(id),
    (found) => {
      const { row, event, family } = found;
      if (!incident) {
        const actions = source.isLive && actionBar([...feedbackActions(id), muteAction(row.stream, event.tags)]);
        page.show(
          `${row.stream}: ${row.summary}`,
          top,
          actions,
          html("div.columns", charts, html("div.stack", together, score, details)),
        );
      }
      incident = found;
      fill(top, headline(found));
      fill(together, togetherCard(found));
      fill(details, detailsCard(found));
      drawCharts();
      if (!source.isLive || row.closed_at !== null || isFollowing) return;
      isFollowing = true;
      // While it is open, the stream's latest records continue the charts. The page is of use without them.
      const latest = () =>
        incident.row.closed_at === null ? source.stream(family, row.stream).catch(() => null) : null;
      page.watch(latest, (view) => {
        if (!view) return;
        live = withRecords(live, recordsOf(view)).slice(-MOST_RECORDS);
        drawCharts();
      });
    },
  );
}

function headline({ row, event, family, together }) {
  const state = row.closed_at === null ? "Open" : (REASONS[event.reason] ?? "Closed");
  return [
    html(
      "p.line.meta",
      html(`span.pill.${stateOf(row)}`, state),
      html(
        "span",
        `${KINDS[row.kind] ?? row.kind} · began `,
        ago(row.opened_at),
        row.closed_at !== null && ` · ${lasted(row)}`,
        together.streams > 0 && ` · with ${count(together.streams, "other")}`,
      ),
      row.verdict && event.reason !== row.verdict && html("span.tag", `marked as ${row.verdict}`),
    ),
    html("h1.headline", html("a", { href: link("stream", family, row.stream) }, row.stream), html("span", row.summary)),
    html("p.line", tagList(event.tags)),
  ];
}

function featureCards({ row, event, views }, records, axis) {
  const charted = views[0]?.features.map((feature) => feature.name) ?? [];
  const unblamed = charted.filter((name) => !event.features.some((blame) => blame.name === name));
  let drawn = 0;
  const chart = (name) => [featureChart(records, name, axis, drawn ? 130 : 240), !drawn++ && legend()];
  return [
    event.features.map((blame) =>
      html(
        "section.card",
        html("h2", blame.name, html("small", `${percent(blame.share)} of the blame`)),
        blameLine(
          blame,
          row.closed_at === null && records.at(-1)?.time > row.opened_at ? records.at(-1).cells.get(blame.name) : null,
        ),
        typeof blame.value === "number" && charted.includes(blame.name) && chart(blame.name),
      ),
    ),
    unblamed.map((name) => card(name, null, chart(name))),
  ];
}

/** `latest` is the feature in the latest record, while the incident is open. */
function blameLine({ value, expected, low, high }, latest) {
  const hasBand = low !== null && high !== null;
  const isUsual = hasBand && value >= low && value <= high;
  const resolution = hasBand ? Math.min(Math.abs(value - low), Math.abs(value - high)) : Math.abs(value - expected);
  const usual = hasBand ? range(low, high) : expected === null ? null : number(expected);
  const arrow = typeof value === "number" && expected !== null && !isUsual && (value > expected ? "▲ " : "▼ ");
  return html(
    "p.reading",
    html(isUsual ? "b" : "b.bad", html("small", arrow), number(value, resolution || Infinity)),
    usual === null ? "when it began, which is rare" : `when it began, expected ${usual}`,
    latest?.value != null && html("span.latest", "latest ", html("b", number(latest.value, high - low))),
  );
}

function togetherCard({ row, together: { streams, within, rows } }) {
  const span = `within ${duration(within, row.opened_at)}`;
  const offset = (other) => {
    const seconds = other.opened_at - row.opened_at;
    return Math.abs(seconds) < 0.5
      ? "at once"
      : `${duration(Math.abs(seconds), row.opened_at)} ${seconds < 0 ? "before" : "after"}`;
  };
  return card(
    "Broke at the same time",
    null,
    note(streams ? `${count(streams, "other stream")} ${span}.` : `No other stream ${span}.`),
    html(
      "ul.together",
      rows.map((other) =>
        html(
          "li",
          html(
            `a.${stateOf(other)}`,
            { href: link("incident", other.incident) },
            html("p", html("i.dot"), html("b", other.stream), html("small", offset(other))),
            html("span", other.summary),
          ),
        ),
      ),
    ),
  );
}

function detailsCard({ row, event, family }) {
  const { topic, partition, offset } = event.source;
  const mode = event.path && html("a", { href: link("fleet", family, event.path.at(-1)) }, nodeName(event));
  const facts = [
    ["Opened", moment(row.opened_at, IN_FULL)],
    ["Closed", row.closed_at !== null && moment(row.closed_at, IN_FULL)],
    [row.closed_at === null ? "Score" : "Peak score", row.score !== null && scoreText(row.score)],
    ["Fleet mode", mode && [mode, event.novel && ", novel"]],
    ["Message", source.isLive && `${topic}, partition ${partition}, offset ${offset}`],
    ["Id", row.incident],
  ];
  return card(
    "Details",
    null,
    html(
      "dl",
      facts.map(([name, value]) => value && [html("dt", name), html("dd", value)]),
    ),
  );
}
