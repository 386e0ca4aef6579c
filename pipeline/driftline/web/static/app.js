"use strict";
// Choosing the page by the address, keeping it fresh, and logging in.

const REFRESH_MS = 2000;
const PAGES = new Map([
  ["incidents", incidentsPage],
  ["incident", incidentPage],
  ["streams", streamsPage],
  ["stream", streamPage],
  ["fleet", fleetPage],
]);
const WARNINGS = {
  waiting: "No worker has run under this name yet. Waiting for one.",
  loading: "Still reading earlier incidents.",
  stale: "Kafka does not answer, so this page may be out of date.",
};
const main = document.querySelector("main");
const banner = document.getElementById("banner");
let current;

class Page {
  problems = new Map(); // by watcher

  constructor(query) {
    this.query = new URLSearchParams(query);
    current = this;
  }

  show(title, ...content) {
    document.title = `${title} · driftline`;
    fill(main, content);
  }

  /** Draw what `load` gives, and again whenever that changes. Returns a function that asks at once. */
  watch(load, draw) {
    let drawn,
      timer,
      turn = 0;
    const refresh = async () => {
      const mine = ++turn;
      const isWanted = () => current === this && mine === turn;
      clearTimeout(timer);
      if (!isWanted()) return;
      try {
        // A tab that nobody looks at asks nothing of the workers.
        const found = document.hidden && drawn ? JSON.parse(drawn) : await load();
        if (!isWanted()) return;
        this.warn(refresh, null);
        if (JSON.stringify(found) !== drawn) draw(found);
        drawn = JSON.stringify(found);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        if (!isWanted()) return;
        if (error.status === 401) return logIn();
        this.warn(refresh, sentence(error.message));
      }
      if (source.isLive) timer = setTimeout(refresh, REFRESH_MS);
    };
    refresh();
    return refresh;
  }

  warn(who, text) {
    if (text) this.problems.set(who, text);
    else this.problems.delete(who);
    banner.textContent = [...new Set(this.problems.values())].join(" ");
    banner.hidden = !this.problems.size;
  }
}

function route() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [first, ...rest] = path.split("/");
  const name = PAGES.has(first) ? first : "incidents";
  const page = new Page(query);
  page.show("Loading");
  page.warn(page, null);
  for (const tab of document.querySelectorAll("nav a")) {
    tab.setAttribute("aria-current", tab.dataset.pages.split(" ").includes(name) && "page");
  }
  page.watch(source.status, ({ name, status }) => {
    fill(document.getElementById("status"), html(`span.tag`, name));
    page.warn(page, WARNINGS[status]);
  });
  try {
    PAGES.get(name)(page, ...rest.map(decodeURIComponent));
  } catch (error) {
    if (!(error instanceof URIError)) throw error;
    page.warn(route, "This address is not one of driftline’s.");
  }
}

/** The address stays as it is, so that a link from a page leads to its incident afterwards. */
function logIn() {
  const page = new Page();
  const token = html("input", {
    type: "password",
    "aria-label": "Token",
    placeholder: "Token",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
  });
  const submit = () => {
    localStorage.setItem(TOKEN, token.value.trim());
    route();
  };
  page.warn(page, localStorage.getItem(TOKEN) && "That token is wrong.");
  localStorage.removeItem(TOKEN);
  const text = note("Give the token that driftline web was started with. This browser will remember it.");
  page.show(
    "Log in",
    html("section.card.login", html("h1", "Log in"), text, form(submit, token, html("button.primary", "Log in"))),
  );
  token.focus();
}

addEventListener("hashchange", route);
route();
