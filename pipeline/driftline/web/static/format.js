"use strict";
// Numbers and times as people read them.

const KINDS = { outlier: "Outlier", silence: "Silence", "unlike-fleet": "Unlike the fleet", known: "Known fault" };
const FIRST_REAL_TIME = 1e8; // a file with no clock counts rows, from 0
const LAST_REAL_TIME = 8e12; // a Date holds no more

/** Formats are slow to make, so each is made once. */
function remembered(make) {
  const made = new Map();
  return (options) => {
    const key = JSON.stringify(options);
    if (!made.has(key)) made.set(key, make(options));
    return made.get(key);
  };
}

const numberFormat = remembered((options) => new Intl.NumberFormat("en", options));
const dateFormat = remembered(
  (options) => new Intl.DateTimeFormat("en-GB", { timeZone: source.report?.zone, hourCycle: "h23", ...options }),
);

/** To three digits, or as many more as it takes to show a difference of `resolution`. */
function number(value, resolution = Infinity) {
  if (typeof value !== "number") return value === null ? "none" : `“${value}”`;
  const size = Math.abs(value);
  const digits = Math.min(Math.max(3, Math.floor(Math.log10(size / (resolution || Infinity))) + 2), 9);
  const notation = size && (size < 1e-4 || size >= 1e15) ? "scientific" : size >= 1e6 ? "compact" : "standard";
  const text = numberFormat({ maximumSignificantDigits: digits, notation }).format(value || 0);
  return text.replace("B", "G"); // 5B would be read as bytes
}

const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => (share < 0.001 ? "< 0.1%" : `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`);
const scoreText = (score) => (score === null ? "–" : score < 100 ? score.toFixed(1) : number(score));
const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
const isRow = (time) => time < FIRST_REAL_TIME || time > LAST_REAL_TIME;

function range(low, high) {
  return low === high ? number(low) : `${number(low, high - low)} to ${number(high, high - low)}`;
}

/** A length of time that begins at `from`. */
function duration(seconds, from = FIRST_REAL_TIME) {
  if (isRow(from)) return count(Math.round(seconds), "row");
  for (const [unit, size] of [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
  ]) {
    if (seconds >= 2 * size) return `${Math.round(seconds / size)} ${unit}`;
  }
  return `${Math.round(seconds)} s`;
}

const DAY = { day: "numeric", month: "short" };
const MINUTE = { hour: "2-digit", minute: "2-digit" };
const SECOND = { ...MINUTE, second: "2-digit" };
const IN_FULL = { year: "numeric", ...DAY, ...SECOND, timeZoneName: "short" };

function moment(time, style = { ...DAY, ...SECOND }) {
  return isRow(time) ? `row ${number(time, 1)}` : dateFormat(style).format(time * 1000);
}

function agoText(time) {
  const age = Date.now() / 1000 - time;
  if (source.isLive && age > -5 && age < 2 * 86400) return `${duration(Math.max(age, 0))} ago`;
  return moment(time, { ...(Math.abs(age) > 300 * 86400 && { year: "numeric" }), ...DAY, ...MINUTE });
}

/** "5 min ago", which keeps itself up to date. */
const ago = (time) => html("time", { "data-ago": time, title: moment(time, IN_FULL) }, agoText(time));

setInterval(() => {
  for (const each of document.querySelectorAll("[data-ago]")) each.textContent = agoText(Number(each.dataset.ago));
}, 1000);
