// The pieces that pages are made of. Text only ever becomes text nodes, so no file's name can turn into markup.
"use strict";

const ITEMS_AT_ONCE = 120;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);
const localTime = (milliseconds) =>
  new Date(milliseconds).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const thumbnailUrl = (image) => `thumbnails/${image.slice(0, 2)}/${image}.jpg`;
const thumbnail = (image) => html("img", { src: thumbnailUrl(image), alt: "", loading: "lazy" });
const note = (...content) => html("p", {}, ...content);

function heading(title, summary, ...controls) {
  const text = html("div", {}, html("h1", {}, title), note(summary));
  return html("div", { class: "heading" }, text, html("div", { class: "controls" }, controls));
}

function links(pages, current) {
  return pages.map(([href, text]) => html("a", { href, "aria-current": href === current && "page" }, text));
}

function card({ image, others, title, caption, badge, href, click, tooltip }) {
  return html(
    href ? "a" : click ? "button" : "div",
    { class: "card", href, click, title: tooltip ?? title },
    image ? thumbnail(image) : html("div", { class: "gone" }),
    others && html("div", { class: "others" }, others.map(thumbnail)),
    badge && html("span", { class: "badge" }, badge),
    html("b", {}, title),
    html("small", {}, caption),
  );
}

// Fills `container` a screenful at a time, as its end scrolls into view.
function gradually(container, items, render) {
  const observer = new IntersectionObserver((entries) => entries.some((entry) => entry.isIntersecting) && addMore(), {
    rootMargin: "800px",
  });
  function addMore() {
    observer.disconnect();
    const shown = container.childElementCount;
    container.append(...items.slice(shown, shown + ITEMS_AT_ONCE).map(render));
    if (container.childElementCount < items.length) observer.observe(container.lastElementChild);
  }
  addMore();
  return container;
}

const grid = (items, render, size = "") => gradually(html("div", { class: `grid ${size}` }), items, render);

function table(titles, rows) {
  const head = html(
    "thead",
    {},
    html(
      "tr",
      {},
      titles.map((title) => html("th", {}, title)),
    ),
  );
  const body = gradually(html("tbody"), rows, (row) =>
    html(
      "tr",
      {},
      row.map((cell) => html("td", {}, `${cell ?? ""}`)),
    ),
  );
  return html("div", { class: "scroll" }, html("table", {}, head, body));
}

// A search box, and the grid of the items whose text holds what is typed in it.
function searchable(items, textOf, render, placeholder, size) {
  const folded = (text) => text.normalize("NFC").toLowerCase();
  const results = html("div", {}, grid(items, render, size));
  let texts;
  function search({ target }) {
    texts ??= items.map((item) => folded(textOf(item)));
    const wanted = folded(target.value.trim());
    const found = items.filter((_, place) => texts[place].includes(wanted));
    results.replaceChildren(found.length ? grid(found, render, size) : note("Nothing fits that."));
  }
  return [html("input", { type: "search", placeholder, "aria-label": placeholder, input: search }), results];
}
