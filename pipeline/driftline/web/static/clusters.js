"use strict";
// A stream's clusters as ellipses over its recent records, in two of its features.

const HUES = 6;
const RADIUS = 2.45; // in standard deviations: such an ellipse holds 95% of a cluster
const hue = (id) => `hue-${id % HUES}`;

/** The two features that best tell the clusters apart, or else the two that move together most. */
function tellingPair({ features, clusters }) {
  const [main] = clusters;
  const all = features.map((_, i) => i);
  const varying = all.filter((i) => main?.deviation[i] > 0);
  if (varying.length < 2) return [...new Set([...varying, ...all])].slice(0, 2);
  const apart = (i) =>
    Math.max(...clusters.map((c) => (c.share * Math.abs(c.mean[i] - main.mean[i])) / main.deviation[i]));
  const worth = ([i, j]) => apart(i) + apart(j) + Math.abs(main.correlation[i][j]);
  const pairs = varying.flatMap((i) => varying.filter((j) => j > i).map((j) => [i, j]));
  return pairs.reduce((best, pair) => (worth(pair) > worth(best) ? pair : best));
}

/** With one feature there is no `j`, and the records are spread out from the oldest up to the newest. */
function clusterChart(view, gathered, i, j, height) {
  const { features, clusters, shifts } = view;
  // Under a daily pattern, a record belongs here only with its shift, which is known for the view's own.
  const records = shifts ? recordsOf(view) : gathered;
  const valueOf = (n, k) => {
    const value = records[n].cells.get(features[k].name)?.value;
    return value == null ? null : value + (shifts?.[n][k] ?? 0);
  };
  const dots = records
    .map((record, n) => ({
      record,
      x: valueOf(n, i),
      y: j === undefined ? (3 * n) / records.length - 1.5 : valueOf(n, j),
    }))
    .filter((dot) => dot.x != null && dot.y != null);
  const at = (mean) => ({ x: mean[i], y: j === undefined ? 0 : mean[j] });
  const isKnown = (point) => point.x !== null && point.y !== null;
  const shapes = clusters
    .filter((cluster) => isKnown(at(cluster.mean)))
    .map((cluster) => ({
      id: cluster.id,
      outline: outline(
        at(cluster.mean),
        cluster.deviation[i],
        cluster.deviation[j] ?? 1,
        cluster.correlation[i][j] ?? 0,
      ),
      path: [...cluster.trail, cluster].map((mark) => ({ ...at(mark.mean), time: mark.time })).filter(isKnown),
    }));
  const everything = [...dots, ...shapes.flatMap((shape) => [...shape.outline, ...shape.path])];

  return drawing(height, (width) => {
    const y = scale(
      everything.map((point) => point.y),
      height - CHART.bottom,
      CHART.top,
      5,
    );
    const [left, right] = [j === undefined ? CHART.right : labelWidth(y.ticks), width - CHART.right];
    const x = scale(
      everything.map((point) => point.x),
      left,
      right,
      Math.max(2, Math.floor(width / 130)),
    );
    const trace = (points) => points.map((point) => `${x(point.x)},${y(point.y)}`).join(" ");
    const circle = (kind, point, r, text) =>
      svg(`circle.${kind}`, { cx: x(point.x), cy: y(point.y), r }, svg("title", text));
    return svg(
      "svg",
      { width, height, role: "img", "aria-label": "Clusters and recent records" },
      j !== undefined && valueGrid(y, left, right),
      x.ticks.map(({ at, text }) => [
        svg("line.grid", { x1: at, x2: at, y1: 0, y2: height - CHART.bottom }),
        svg("text", { x: at, y: height - 5, "text-anchor": "middle" }, text),
      ]),
      shapes.map((shape) => svg(`polygon.ellipse.${hue(shape.id)}`, { points: trace(shape.outline) })),
      dots.map((dot) => {
        const kind = dot.record.anomaly ? "off" : `record.${hue(Math.max(dot.record.cluster, 0))}`;
        return circle(kind, dot, 3, `${moment(dot.record.time)}, score ${scoreText(dot.record.score)}`);
      }),
      shapes.map(({ id, path }) =>
        svg(
          `g.${hue(id)}`,
          svg("polyline.path", { points: trace(path) }),
          path.slice(0, -1).map((mark) => circle("earlier", mark, 4, `Cluster ${id} at ${moment(mark.time)}`)),
          circle("centre", path.at(-1), 9, `Cluster ${id} now`),
          svg("text.centre-id", { x: x(path.at(-1).x), y: y(path.at(-1).y) + 4, "text-anchor": "middle" }, id),
        ),
      ),
    );
  });
}

function outline(centre, spreadX, spreadY, correlation) {
  const lag = Math.acos(correlation);
  return Array.from({ length: 64 }, (_, n) => {
    const angle = (n * Math.PI) / 32;
    return { x: centre.x + RADIUS * spreadX * Math.cos(angle), y: centre.y + RADIUS * spreadY * Math.cos(angle + lag) };
  });
}

function clusterList({ features, clusters }, shown) {
  if (!clusters.length) return note("No clusters to show: the stream is warming up, or has too many features.");
  return html(
    "ul.clusters",
    clusters.map(({ id, share, mean, deviation, trail: [first] }) =>
      html(
        `li.${hue(id)}`,
        html("p", html("b", `Cluster ${id}`), html("small", `${percent(share)} of records`)),
        shown.map((i) =>
          html(
            "p",
            html("span", features[i].name),
            html("span.figure", `${number(mean[i], deviation[i])} ± ${number(deviation[i])}`),
          ),
        ),
        first &&
          html(
            "small",
            "Was at ",
            shown.map((i) => number(first.mean[i], deviation[i])).join(" / "),
            ", ",
            ago(first.time),
          ),
      ),
    ),
  );
}
