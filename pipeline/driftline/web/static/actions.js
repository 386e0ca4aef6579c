"use strict";
// The buttons that change something: feedback and mutes.

const LENGTHS = [
  ["3600", "for 1 hour"],
  ["28800", "for 8 hours"],
  ["86400", "for 1 day"],
  ["604800", "for 1 week"],
];

/** A row of buttons. Each of `actions` is [text, (act) => the form that the button opens]. */
function actionBar(actions) {
  const panel = html("div.panel");
  const buttons = actions.map(([text, open]) => {
    const click = () => {
      const wasOpen = button.getAttribute("aria-expanded") === "true";
      collapse();
      button.setAttribute("aria-expanded", !wasOpen);
      fill(panel, !wasOpen && open(act))
        .querySelector("input, button")
        ?.focus();
    };
    const button = html("button", { "aria-expanded": "false", click }, text);
    return button;
  });
  const collapse = () => buttons.forEach((button) => button.setAttribute("aria-expanded", false));

  /** Send a request, and put what `done` makes of the answer in place of the form. */
  async function act(path, body, done) {
    panel.inert = true;
    panel.querySelector(".failed")?.remove();
    try {
      fill(panel, html("p.done", { role: "status" }, done(await ask(path, body))));
      collapse();
    } catch (error) {
      panel.append(html("p.failed", { role: "alert" }, sentence(error.message)));
    }
    panel.inert = false;
  }

  return html("div.actions", html("div.line", buttons), panel);
}

const nameInput = (placeholder, value) =>
  html("input", { placeholder, "aria-label": placeholder, maxlength: 200, value });

function feedbackActions(incident) {
  const real = (act) => {
    const name = nameInput("Name for when it recurs (optional)");
    const send = () => act("feedback", { incident, real: true, name: name.value }, () => "Marked as real.");
    return [
      note("This behaviour will never be learned as normal."),
      form(send, name, html("button.primary", "Mark as real")),
    ];
  };
  const expected = (act) => {
    const send = () => act("feedback", { incident, real: false }, () => "Marked as expected.");
    const text = "This behaviour will stop alerting on this stream, and the incident closes.";
    return [note(text), form(send, html("button.primary", "Mark as expected"))];
  };
  return [
    ["It’s real", real],
    ["It’s expected", expected],
  ];
}

function muteAction(stream, tags) {
  const open = (act) => {
    const scopes = [["stream", stream], ...Object.entries(tags).filter(([, value]) => value !== stream)];
    const names = scopes.map(([name, value], i) => [
      String(i),
      i ? `every stream with ${name}=${value}` : "this stream",
    ]);
    const [scope, length] = [choice("What to mute", names, "0"), choice("For how long", LENGTHS, "3600")];
    const send = () => {
      const chosen = Object.fromEntries([scopes[scope.value]]);
      const lift = () => act("mute", { tags: chosen, seconds: 0 }, () => "The mute is lifted.");
      act("mute", { tags: chosen, seconds: Number(length.value) }, ({ until }) => [
        `Muted ${names[scope.value][1]} until ${moment(until, { ...DAY, ...MINUTE })}.`,
        html("button", { click: lift }, "Undo"),
      ]);
    };
    return [
      note("Muted records open no incident and are not learned."),
      form(send, scope, length, html("button.primary", "Start mute")),
    ];
  };
  return ["Mute", open];
}
