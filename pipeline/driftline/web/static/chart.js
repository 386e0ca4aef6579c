"use strict";
// A feature or the score over time.

const CHART = { top: 8, right: 10, bottom: 22 };

function featureChart(records, name, axis, height) {
  const points = records
    .map((record) => ({ ...record.cells.get(name), time: record.time, anomaly: record.anomaly }))
    .filter((point) => point.value != null);
  for (const point of points) {
    const { incident } = axis;
    const isInside = incident && point.time >= incident.start && point.time < (incident.end ?? Infinity);
    point.hasBand = point.low !== null && point.high !== null;
    point.isOff = point.hasBand && (point.anomaly || isInside) && (point.value < point.low || point.value > point.high);
  }
  const describe = ({ value, low, high, hasBand }) =>
    hasBand ? `${number(value, high - low)}, expected ${range(low, high)}` : number(value);
  return timeChart(points, axis, { height, describe, label: `${name} over time`, holds: [] });
}

function scoreChart(records, axis, height) {
  const points = records
    .filter((record) => record.score !== null)
    .map((record) => ({ time: record.time, value: record.score, isOff: record.anomaly }));
  const describe = (point) => `score ${scoreText(point.value)}`;
  return timeChart(points, axis, { height, describe, label: "The score over time", holds: [0, 5] });
}

/** `holds` are values that the vertical scale must include. */
function timeChart(points, axis, { height, describe, label, holds }) {
  if (!points.length) return note("Nothing to show yet.");
  return drawing(height, (width) => {
    const bottom = height - CHART.bottom;
    const values = [...holds, ...points.flatMap((point) => [point.value, point.low, point.high])];
    const y = scale(values, bottom, CHART.top, height > 170 ? 5 : 4);
    const [left, right] = [labelWidth(y.ticks), width - CHART.right];
    const x = (time) => left + axis.place(time) * (right - left);
    const runs = splitAtGaps(points, axis.longest);
    const trace = (run, key) => run.map((point) => `${x(point.time)},${y(point[key])}`).join(" ");
    const bands = splitAtGaps(
      points.filter((point) => point.hasBand),
      axis.longest,
    );
    const dot = (point, kind, r) => svg(`circle.${kind}`, { cx: x(point.time), cy: y(point.value), r });
    const picture = svg(
      "svg",
      { width, height, role: "img", "aria-label": label },
      axis.incident && incidentSpan(axis.incident, x, right, bottom),
      valueGrid(y, left, right),
      timeLabels(axis, x, left, right, height),
      bands.map((run) => svg("polygon.band", { points: `${trace(run, "high")} ${trace([...run].reverse(), "low")}` })),
      runs.slice(1).map((run, i) => gapLabel(runs[i].at(-1).time, run[0].time, x, bottom)),
      runs.map((run) => (run[1] ? svg("polyline.trace", { points: trace(run, "value") }) : dot(run[0], "lone", 2))),
      points.filter((point) => point.isOff).map((point) => dot(point, "off", height > 170 ? 3.5 : 2.75)),
    );
    return [picture, readout(picture, points, x, y, describe)];
  });
}

function splitAtGaps(points, longest) {
  const runs = [];
  points.forEach((point, i) => {
    if (!i || point.time - points[i - 1].time > longest) runs.push([]);
    runs.at(-1).push(point);
  });
  return runs;
}

function valueGrid(y, left, right) {
  return y.ticks.map(({ at, text }) => [
    svg("line.grid", { x1: left, x2: right, y1: at, y2: at }),
    svg("text", { x: left - 8, y: at + 4, "text-anchor": "end" }, text),
  ]);
}

function incidentSpan({ start, end }, x, right, bottom) {
  const [from, to] = [x(start), end === null ? right + CHART.right : x(end)];
  return [
    svg("rect.span", { x: from, width: to - from, y: 0, height: bottom }),
    svg("line.onset", { x1: from, x2: from, y1: 0, y2: bottom }),
  ];
}

function gapLabel(from, to, x, bottom) {
  const text = x(to) - x(from) > 56 ? `⋯ ${duration(to - from, from)} ⋯` : "⋯";
  return svg("text", { x: (x(from) + x(to)) / 2, y: bottom - 6, "text-anchor": "middle" }, text);
}

/** As many times as fit. An incident's start is always one of them. */
function timeLabels(axis, x, left, right, height) {
  const room = moment(axis.knots.at(-1), axis.style).length * 6.5;
  const centre = (time) => Math.min(Math.max(x(time), left - 10 + room / 2), right + CHART.right - room / 2);
  const chosen = axis.incident ? [axis.incident.start] : [];
  for (const time of axis.knots) {
    const isClear = chosen.every((other) => Math.abs(centre(other) - x(time)) > room + 45);
    if (isClear && centre(time) === x(time)) chosen.push(time);
  }
  return chosen.map((time) => {
    const selector = time === axis.incident?.start ? "text.onset-time" : "text";
    return svg(selector, { x: centre(time), y: height - 5, "text-anchor": "middle" }, moment(time, axis.style));
  });
}

/** Says what the record nearest to the pointer was. */
function readout(picture, points, x, y, describe) {
  const tip = html("div.tip", { hidden: true });
  const ring = svg("circle.ring", { r: 5 });
  picture.addEventListener("pointermove", ({ clientX }) => {
    const box = picture.getBoundingClientRect();
    const away = (point) => Math.abs(x(point.time) - clientX + box.left);
    const point = points.reduce((best, each) => (away(each) < away(best) ? each : best));
    ring.setAttribute("cx", x(point.time));
    ring.setAttribute("cy", y(point.value));
    picture.append(ring);
    fill(tip, html("small", moment(point.time)), describe(point)).hidden = false;
    const beside = x(point.time) > box.width / 2 ? -tip.offsetWidth - 12 : 12;
    tip.style.left = `${Math.max(x(point.time) + beside, 0)}px`;
  });
  picture.addEventListener("pointerleave", () => {
    tip.hidden = true;
    ring.remove();
  });
  return tip;
}

const legend = () =>
  html("p.legend", html("i.key-trace"), "value", html("i.key-band"), "expected", html("i.key-off"), "anomalous");
