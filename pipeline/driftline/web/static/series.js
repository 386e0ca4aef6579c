"use strict";
// A stream's records, gathered from several views, and the time axis that their charts share.

const MOST_RECORDS = 240;
const LONGEST_STEP = 8; // in usual gaps between records; a longer one is drawn shortened

function recordsOf(view) {
  return view.time.map((time, i) => ({
    time,
    score: view.score[i],
    anomaly: view.anomaly[i],
    cluster: view.cluster[i],
    cells: new Map(view.features.map((f) => [f.name, { value: f.value[i], low: f.low[i], high: f.high[i] }])),
  }));
}

/** Both in order of time. Where both have a time, the known record stands. */
function withRecords(known, records) {
  const times = new Set(known.map((record) => record.time));
  return [...known, ...records.filter((record) => !times.has(record.time))].sort((a, b) => a.time - b.time);
}

/** Places from 0 to 1 for the records' times and for `incident`, whose end is null while it is open. */
function timeAxis(records, incident) {
  const times = [...new Set(records.map((record) => record.time))];
  const steps = times
    .slice(1)
    .map((time, i) => time - times[i])
    .sort((a, b) => a - b);
  const longest = LONGEST_STEP * (steps[steps.length >> 1] ?? 1);
  const marks = incident ? [incident.start, incident.end ?? incident.start + (incident.isSilence ? longest : 0)] : [];
  const knots = [...new Set([...times, ...marks])].sort((a, b) => a - b);
  const places = new Map();
  let length = 0;
  knots.forEach((time, i) => places.set(time, (length += i && Math.min(time - knots[i - 1], longest))));
  const usual = longest / LONGEST_STEP;
  return {
    incident,
    knots,
    longest,
    place: (time) => (length ? places.get(time) / length : 0.5),
    style: knots.at(-1) - knots[0] > 86400 ? { ...DAY, ...MINUTE } : usual >= 60 ? MINUTE : SECOND,
  };
}

/** A linear scale that holds the values, with round ticks. */
function scale(values, from, to, ticks) {
  const finite = values.filter(Number.isFinite);
  let [low, high] = finite.length ? [Math.min(...finite), Math.max(...finite)] : [0, 1];
  const margin = (high - low || Math.abs(high) || 1) * 0.08;
  [low, high] = [low - margin, high + margin];
  const power = 10 ** Math.floor(Math.log10((high - low) / ticks));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power * (ticks + 1) >= high - low);
  const first = Math.ceil(low / step);
  const place = (value) => from + ((value - low) / (high - low)) * (to - from);
  const marks = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
  return Object.assign(place, { ticks: marks.map((value) => ({ at: place(value), text: number(value, step) })) });
}

const labelWidth = (ticks) => Math.max(48, 14 + 6.5 * Math.max(...ticks.map((tick) => tick.text.length)));
