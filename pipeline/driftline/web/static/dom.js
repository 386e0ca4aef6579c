"use strict";
// Building the page. Strings always become text nodes, so a name from a producer can never be markup.

/** An element from "tag.class.class", optional attributes (functions are listeners), and children. */
function build(namespace, selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(namespace, tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

const html = (...parts) => build("http://www.w3.org/1999/xhtml", ...parts);
const svg = (...parts) => build("http://www.w3.org/2000/svg", ...parts);

/** Replace an element's children. Nested lists are flattened, and null and false are left out. */
function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** A list of [value, text] to choose from. */
function choice(label, options, chosen, change = () => {}) {
  const items = options.map(([value, text]) => html("option", { value, selected: value === chosen }, text));
  return html("select", { "aria-label": label, change: (event) => change(event.target.value) }, items);
}

function form(submit, ...children) {
  const listener = (event) => {
    event.preventDefault();
    submit();
  };
  return html("form.line", { submit: listener }, children);
}

const card = (title, aside, ...children) => html("section.card", html("h2", title, html("small", aside)), children);
const note = (...text) => html("p.note", text);
const link = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;

function tagList(tags) {
  return Object.entries(tags).map(([name, value]) => {
    const href = `#/?${new URLSearchParams({ search: `${name}=${value}` })}`;
    return html("a.tag", { href }, html("span", `${name} `), value);
  });
}

/** A box that draws itself at its width in pixels, so that text in a chart keeps its size. */
customElements.define(
  "drawing-box",
  class extends HTMLElement {
    observer = new ResizeObserver(() => requestAnimationFrame(() => this.redraw()));

    connectedCallback() {
      this.redraw();
      this.observer.observe(this);
    }

    disconnectedCallback() {
      this.observer.disconnect();
    }

    redraw() {
      if (!this.clientWidth || this.clientWidth === this.drawnAt) return;
      this.drawnAt = this.clientWidth;
      fill(this, this.draw(this.drawnAt));
    }
  },
);

const drawing = (height, draw) => Object.assign(html("drawing-box", { style: { height: `${height}px` } }), { draw });
