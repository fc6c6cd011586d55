// The pieces that pages are made of. Text only ever becomes text nodes, so no file's name can turn into markup.
"use strict";

const ITEMS_AT_ONCE = 120;

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const present = (nodes) => nodes.flat(Infinity).filter(Boolean);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const fill = (node, ...children) => node.replaceChildren(...present(children));

const note = (...content) => html("p", {}, ...content);
const link = (href, ...content) => html("a", { href }, ...content);
const thumbnailUrl = (image) => `thumbnails/${image.slice(0, 2)}/${image}.jpg`;
const thumbnail = (image) => html("img", { src: thumbnailUrl(image), alt: "", loading: "lazy", draggable: "false" });

// `data-key` names what can hold the focus, so that it is found again when the page is drawn anew.
function button({ label, key, run, primary }) {
  return html(
    "button",
    { class: primary ? "button primary" : "button", click: () => run(), "data-key": label, "aria-keyshortcuts": key },
    label,
    key && html("kbd", { "aria-hidden": "true" }, key.toUpperCase()),
  );
}

function heading(title, summary, ...controls) {
  const text = html("div", {}, html("h1", {}, title), summary && note(summary));
  return html("div", { class: "heading" }, text, html("div", { class: "controls" }, controls));
}

function links(pages, current) {
  return present(pages.map((page) => page && html("a", linkAttributes(page, current), page[1])));
}
const linkAttributes = ([href], current) => ({ href, "data-key": href, "aria-current": href === current && "page" });
const tabs = (pages) => html("nav", {}, links(pages, `#${address().path}`));

// `choice` makes the card selectable, and `cover` replaces its thumbnail.
function card({ image, cover, others, title, caption, badge, href, click, tooltip, choice }) {
  const picture = [
    cover ?? (image ? thumbnail(image) : html("div", { class: "gone" }, "photo removed")),
    others && html("div", { class: "others" }, others.map(thumbnail)),
  ];
  const opens = { class: "cover", href, click, title: tooltip, "data-key": choice?.key ?? href };
  const node = html(
    "div",
    { class: "card" },
    html(href ? "a" : click ? "button" : "div", { ...opens, "aria-label": title.ariaLabel ?? title }, picture),
    badge && html("span", { class: "badge" }, badge),
    title instanceof Node ? title : html("b", { title }, title),
    html("small", {}, caption),
  );
  if (choice) makeSelectable(node, choice);
  return node;
}

// Fills `container` a screenful at a time, as its end scrolls into view.
function gradually(container, items, render) {
  const observer = new IntersectionObserver(
    (entries) => entries.some((entry) => entry.isIntersecting) && extend(container.childElementCount + ITEMS_AT_ONCE),
    { rootMargin: "800px" },
  );
  function extend(length) {
    observer.disconnect();
    for (const item of items.slice(container.childElementCount, length)) container.append(render(item));
    if (container.childElementCount < items.length) observer.observe(container.lastElementChild);
  }
  extend(ITEMS_AT_ONCE);
  container.classList.add("gradual");
  return Object.assign(container, { extend });
}

// `describe` turns an item into the arguments of `card`.
function grid(items, describe, size = "") {
  const container = gradually(html("div", { class: `grid ${size}` }), items, (item) => card(describe(item)));
  return Object.assign(container, { choices: () => items.map((item) => describe(item).choice) });
}

function table(titles, rows, cellsOf = (row) => row) {
  const line = (tag, cells) =>
    html(
      "tr",
      {},
      cells.map((cell) => html(tag, {}, typeof cell === "number" ? number(cell) : cell)),
    );
  const body = gradually(html("tbody"), rows, (row) => line("td", cellsOf(row)));
  return html("div", { class: "scroll" }, html("table", {}, html("thead", {}, line("th", titles)), body));
}

// A whole photo, with a region outlined in its own pixels. The larger picture covers the thumbnail once it has loaded.
function framed({ image, width, height }, region, larger) {
  const fits = ({ naturalWidth, naturalHeight }) =>
    Math.abs((naturalWidth * height) / (naturalHeight * width) - 1) < 0.02;
  const reveal = ({ target }) => fits(target) && target.classList.add("loaded");
  return html(
    "div",
    { class: "frame", style: `--shape:${width / height}` },
    image && thumbnail(image),
    larger && html("img", { class: "larger", src: larger, alt: "", draggable: "false", load: reveal }),
    svg("svg", { viewBox: `0 0 ${width} ${height}` }, svg("polygon", { points: region?.join(" ") })),
  );
}

function say(text, ...actions) {
  const message = one("#message");
  fill(message, text && html("span", {}, text), actions.map(button));
  message.actions = actions;
  clearTimeout(message.timer);
  if (text) message.timer = setTimeout(say, 15_000);
}
