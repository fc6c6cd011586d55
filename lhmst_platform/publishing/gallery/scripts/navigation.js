// Drawing the page that the address names, and finding it again as it was left.
//
// An address is #PAGE/PART/...?PARAMETERS. The parameter `photo` opens the viewer above the page. Every dialog has an
// entry of its own in the history, so Back closes it.

const PAGES = {};

function address() {
  const [path, query] = location.hash.slice(1).split("?");
  return { path: path || "objects", parameters: new URLSearchParams(query) };
}

function hrefWith(changes, path = address().path) {
  const parameters = path === address().path ? address().parameters : new URLSearchParams();
  for (const [name, value] of Object.entries(changes)) {
    if (value == null) parameters.delete(name);
    else parameters.set(name, value);
  }
  return `#${path}${parameters.size ? "?" : ""}${parameters}`;
}

function go(href) {
  history.pushState(null, "", href);
  return show();
}

function replaceAddress(href) {
  history.replaceState(history.state, "", href);
  return show();
}

// What a page returns to send the reader on.
class Redirect {
  constructor(href, message) {
    Object.assign(this, { href, message });
  }
}

const byKey = (key, within) => all("[data-key]", within).find((node) => node.dataset.key === key);

function currentPlace() {
  return {
    scroll: scrollY,
    focus: one("main").contains(document.activeElement) ? document.activeElement.dataset.key : undefined,
    lengths: all("main .gradual").map((list) => list.childElementCount),
  };
}

function restorePlace({ scroll = 0, focus, lengths = [] }) {
  all("main .gradual").forEach((list, index) => list.extend(lengths[index] ?? 0));
  scrollTo(0, scroll);
  const focused = focus && byKey(focus, one("main"));
  focused?.focus({ preventScroll: true });
  if (focused?.matches("input")) focused.select();
}

// Pictures that are on the screen already are moved over, so that drawing anew does not flicker.
function swapIn(container, nodes) {
  const shown = new Map(all("img", container).map((image) => [image.src, image]));
  const fresh = html("div", {}, nodes);
  for (const image of all("img", fresh)) {
    if (shown.get(image.src)?.complete) image.replaceWith(shown.get(image.src));
    shown.delete(image.src);
  }
  container.replaceChildren(...fresh.childNodes);
}

const places = new Map();
let drawn = {};
let turn = 0;

async function show({ anew = false } = {}) {
  if (!state.version) await update().catch(() => {}); // `keepCurrent` reports a failure, and tries again
  const ownTurn = ++turn;
  drawn.isStale ||= anew;
  if (!history.state?.entry) history.replaceState({ ...history.state, entry: Math.random() }, "");
  const { path, parameters } = address();
  const [entry, page] = [history.state.entry, hrefWith({ photo: null })];
  if (!history.state.question) one("#question").close();

  try {
    if (page !== drawn.page || drawn.isStale) {
      const nodes = await pageAt(path, parameters);
      if (ownTurn !== turn) return;
      if (nodes instanceof Redirect) {
        if (nodes.message) say(nodes.message);
        return await replaceAddress(nodes.href);
      }
      places.set(drawn.entry, currentPlace());
      const place =
        page === drawn.page
          ? currentPlace()
          : entry === drawn.entry
            ? { focus: currentPlace().focus }
            : (places.get(entry) ?? history.state.place);
      if (path !== drawn.path) clearSelection();
      swapIn(one("main"), nodes);
      drawHeader(path, parameters);
      restorePlace(place || {});
    } else places.set(drawn.entry, currentPlace());
    if (parameters.has("photo") && page === drawn.page && entry !== drawn.entry && !one("#viewer").open) {
      history.replaceState({ ...history.state, isAbovePage: true }, "");
    }
    drawn = { entry, page, path };
    drawSelection();
    await showViewer(parameters.get("photo"), () => ownTurn === turn);
  } catch (error) {
    // A publication deletes the data files that it replaces.
    if (!(error instanceof Missing)) throw error;
    if (await update().catch(() => false)) return show({ anew: true });
    fill(
      one("main"),
      heading(
        "This page cannot be loaded",
        `${error.message} is missing. Delete gallery/index.html, and the next sync makes the gallery anew.`,
      ),
    );
    drawn = {};
  }
}

async function pageAt(path, parameters) {
  if (!overview) {
    return state.latest
      ? heading("These results are from another version of lhmst", "Run lhmst sync, and then reload this page.")
      : heading("No results yet", "They appear here as soon as the first sync has ended.");
  }
  const [name, ...parts] = path.split("/");
  return Object.hasOwn(PAGES, name) ? PAGES[name](parts, parameters) : new Redirect("#objects");
}

const SECTIONS = { object: "objects", skipped: "photos", corrections: "changes", leaks: "duplicates", audit: "review" };

function drawHeader(path, parameters) {
  const name = path.split("/")[0];
  const pages = ["Objects", "Photos", "Review", "Duplicates", "Changes"].map((title) => [
    `#${title.toLowerCase()}`,
    title,
  ]);
  if (!one("header nav").childElementCount) fill(one("header nav"), links(pages));
  for (const page of all("header nav a")) page.ariaCurrent = page.hash === `#${SECTIONS[name] ?? name}` ? "page" : null;
  const query = parameters.get("q") ?? "";
  if (one("#search").value !== query) one("#search").value = query;
  document.title = `${one("h1 input")?.ariaLabel ?? one("h1").textContent} · lhmst`;
}

// Draws newer results, but not from under a click or a half-typed name.
let isPointerDown = false;
function redraw() {
  clearTimeout(redraw.timer);
  const field = one("input.name:focus");
  if (!isPointerDown && (!field || field.value === field.defaultValue)) return show({ anew: true });
  redraw.timer = setTimeout(redraw, 50);
}

// Opens a dialog, and gives what its content passes to `answer`, or undefined if it is just closed.
function question(title, contentFor) {
  const dialog = one("#question");
  const close = html("button", { class: "button", click: () => history.back() }, "Close");
  let chosen;
  function answer(value) {
    if (chosen !== undefined) return;
    chosen = value;
    history.back();
  }
  fill(
    dialog,
    html(
      "div",
      {},
      html("div", { class: "bar" }, html("h2", { id: "question-title" }, title), close),
      contentFor(answer),
    ),
  );
  history.pushState({ ...history.state, question: true }, "");
  dialog.showModal();
  one("input", dialog)?.focus();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(chosen), { once: true }));
}
