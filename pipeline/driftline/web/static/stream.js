"use strict";
// Finding a stream, and one stream: its clusters, features and incidents.

const STREAM_INCIDENTS = 5;
const byName = (a, b) => a.stream.localeCompare(b.stream, "en", { numeric: true });

function streamsPage(page) {
  const name = html("input", { placeholder: "The stream’s exact name", "aria-label": "Stream", required: true });
  const open = () => (location.hash = link("stream", "", name.value));
  const list = html("div");
  const show = (title, streams) =>
    fill(
      list,
      streams.length > 0 &&
        card(
          title,
          null,
          html(
            "p.line",
            streams
              .toSorted(byName)
              .map(({ family = "", stream }) => html("a.tag", { href: link("stream", family, stream) }, stream)),
          ),
        ),
    );
  page.show(
    "Streams",
    html("h1", "Streams"),
    html("div.filters", form(open, name, html("button.primary", "Open"))),
    list,
  );
  if (source.report) {
    const { streams, totals } = source.report;
    show(`${streams.length} of ${count(totals.streams, "stream")}`, streams);
  } else {
    page.watch(
      () => source.incidents({ limit: 200 }),
      ({ rows }) => {
        show(
          "With recent incidents",
          [...new Set(rows.map((row) => row.stream))].map((stream) => ({ stream })),
        );
      },
    );
  }
}

function streamPage(page, family, name) {
  const [latest, axes, plot, key, charts] = [
    html("p.meta"),
    html("div.line"),
    html("div"),
    html("div"),
    html("div.part"),
  ];
  const incidents = html("div");
  let view,
    shown,
    records = [];

  function drawClusters() {
    fill(plot, clusterChart(view, records, shown[0], shown[1], 340));
    fill(key, clusterList(view, shown));
  }

  function drawAxes() {
    const options = view.features.map((feature, i) => [String(i), feature.name]);
    fill(
      axes,
      shown.map((chosen, axis) => {
        const label = axis ? "Up" : "Across";
        const choose = (i) => {
          shown[axis] = Number(i);
          drawClusters();
        };
        return html("label", `${label} `, choice(label, options, String(chosen), choose));
      }),
      shown.length === 1 && html("small", "Newer records are drawn higher."),
    );
  }

  page.watch(
    () => source.stream(family, name),
    (found) => {
      const earlier = view;
      view = found;
      records = withRecords(records, recordsOf(view)).slice(-MOST_RECORDS);
      if (!earlier) {
        const hint = note(
        "An ellipse holds 95% of its cluster. Hollow marks show where its centre was before.",
        view.shifts && " This stream has a daily or weekly pattern, so all is shown as at the time of its latest record.",
      );
        page.show(
          name,
          latest,
          html("h1", name),
          html("p.line", tagList(view.tags)),
          source.isLive && actionBar([muteAction(name, view.tags)]),
          html(
            "div.stack",
            incidents,
            view.features.length > 0 &&
              card("Clusters", null, html("div.columns", html("div.part", axes, plot, hint), key)),
            charts,
          ),
        );
      }
      if (earlier?.features.length !== view.features.length) {
        shown = tellingPair(view);
        drawAxes();
      }
      fill(latest, `Stream of ${view.family}`, records.length > 0 && [" · latest record ", ago(records.at(-1).time)]);
      if (shown.length) drawClusters();
      const axis = timeAxis(records);
      fill(
        charts,
        html(
          "div.multiples",
          view.features.map((feature) => card(feature.name, null, featureChart(records, feature.name, axis, 130))),
          card("Score", null, scoreChart(records, axis, 130)),
        ),
        legend(),
        view.left_out > 0 && note(`Not shown: ${count(view.left_out, "more feature")}.`),
      );
    },
  );
  page.watch(
    () => source.incidents({ stream: name, limit: STREAM_INCIDENTS }),
    ({ rows }) => {
      fill(incidents, rows.length > 0 && html("div.card.flush", incidentRows(rows)));
    },
  );
}
