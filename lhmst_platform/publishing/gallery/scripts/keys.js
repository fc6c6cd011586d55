// The keys, and the help that lists them.

const KEYS = [
  ["← ↑ → ↓, Enter", "Move between cards, and open one"],
  ["Space, Shift+Space", "Select a card, or all from the last one. With the mouse: its circle, and Shift+click."],
  ["Ctrl+A, Esc", "Select all, or none"],
  ["N", "Name the object or the lone photo"],
  ["M", "Merge"],
  ["D, T, S", "Detach photos, move them to another object, or split them off as a new one"],
  ["P", "Pin a photo as its object's iconic image"],
  ["U or Ctrl+Z, R", "Undo, and redo"],
  ["Y, N, S", "In Review: yes, no, skip"],
  ["/, F", "Search by name, or with a photo"],
];

function showHelp() {
  const words = [
    ["Object", "The photos whose subject is one physical thing."],
    ["Iconic image", "The photo that stands for an object."],
    [
      "Matching point",
      "A small detail that two photos share, and that lines up when one is laid over the other. The tables call it an inlier.",
    ],
    ...Object.entries(LINK_KINDS).map(([kind, [term, meaning]]) => [term, `${meaning} In the tables: ${kind}.`]),
    ["Batch", "What one sync found added, changed, moved or removed."],
  ];
  question("Words and keys", () => [table(["Word", "Meaning"], words), table(["Key", "Does"], KEYS)]);
}

// The nearest card in the arrow's direction.
function moveFocus(key) {
  const within = one("#question").open ? one("#question") : one("main");
  const covers = all(".card > :is(a, button).cover", within);
  const from = covers.indexOf(document.activeElement);
  const bounds = (node) => node.getBoundingClientRect();
  if (from < 0) return covers.find((cover) => bounds(cover).top >= 0)?.focus();
  const ahead = key === "arrowright" || key === "arrowdown" ? covers.slice(from + 1) : covers.slice(0, from).reverse();
  const { left, top } = bounds(covers[from]);
  const otherRows = () => ahead.slice(0, 40).filter((cover) => Math.abs(bounds(cover).top - top) > 1);
  const inLine = () => otherRows().find((cover) => Math.abs(bounds(cover).left - left) < 20) ?? otherRows()[0];
  (key === "arrowleft" || key === "arrowright" ? ahead[0] : inLine())?.focus();
}

// What the keys do now, the most specific first.
function keyActions(event) {
  const focused = document.activeElement.closest(".card");
  const isOnCard = Boolean(focused) || document.activeElement === document.body;
  const arrows = ["arrowleft", "arrowright", ...(focused ? ["arrowup", "arrowdown"] : [])].map((key) => ({
    key,
    run: () => moveFocus(key),
  }));
  if (one("#question").open) return focused ? arrows : [];
  const everywhere = [one("#message").actions ?? [], isServed && { key: "u", run: undo }, { key: "?", run: showHelp }];
  if (viewed) return present([viewed.actions, everywhere]);
  const subject = focused?.choice ? focused : one(".hero");
  const field = one("input.name", subject ?? html("div"));
  return present([
    selection.size
      ? actionsFor([...selection.values()])
      : [field && { key: "n", run: () => (field.focus(), field.select()) }, subject && actionsFor([subject.choice])],
    one("main .heading")?.actions ?? [],
    focused?.choice && { key: " ", run: () => toggle(focused, event.shiftKey) },
    (isOnCard || one("main").contains(document.activeElement)) && arrows,
    selection.size && { key: "escape", run: clearSelection },
    { key: "/", run: () => one("#search").select() },
    isServed && { key: "f", run: () => go("#find") },
    everywhere,
  ]);
}

function onKey(event) {
  const key = { delete: "d", f2: "n" }[event.key?.toLowerCase()] ?? event.key?.toLowerCase();
  if (event.target.matches("input")) {
    const leadsToCards = key === "arrowdown" || (key === "enter" && event.target.id === "search");
    if (!leadsToCards || event.target.matches(".name")) return;
    event.preventDefault();
    return one(".card .cover", event.target.closest("dialog") ?? document)?.focus();
  }
  if (event.altKey || event.target.matches("select")) return;
  const withControl = [
    isServed && !event.shiftKey && { key: "z", run: undo },
    !one("dialog[open]") && selectableCards().length && { key: "a", run: selectAll },
  ];
  const action = (event.ctrlKey || event.metaKey ? present(withControl) : keyActions(event)).find(
    (action) => action.key === key,
  );
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) action.run();
}
