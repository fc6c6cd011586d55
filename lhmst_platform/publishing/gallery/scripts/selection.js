// Selecting objects and photos, and what can be done with a selection.
//
// A choice is {key, image, path, home}, and for a whole object also {isObject: true}, with its iconic image.

const selection = new Map();
let lastChosen;

const photoChoice = ({ image, path }, home) => ({ key: image, image, path, home });
const objectChoice = ({ id, iconic, path }) => ({ key: `object ${id}`, image: iconic, path, home: id, isObject: true });

function makeSelectable(node, choice) {
  const label = `Select ${one(".cover", node).ariaLabel}`;
  const box = html("button", { class: "check", role: "checkbox", tabindex: "-1", "aria-label": label });
  node.choice = choice;
  node.append(box);
  if (selection.has(choice.key)) selection.set(choice.key, choice);
  markChosen(node);
  // Once something is selected, a plain click selects too, as in other photo managers. Enter still opens.
  node.addEventListener("click", (event) => {
    const onCover = event.target.closest(".cover") && event.detail > 0;
    if (event.target !== box && !(onCover && (selection.size || event.shiftKey))) return;
    event.preventDefault();
    toggle(node, event.shiftKey);
  });
}

function markChosen(node) {
  const isChosen = selection.has(node.choice.key);
  node.classList.toggle("chosen", isChosen);
  one(".check", node).ariaChecked = isChosen;
}

const selectableCards = () => all("main .card").filter((node) => node.choice);

function toggle(node, asRange) {
  const cards = selectableCards();
  const ends = [cards.findIndex(({ choice }) => choice.key === lastChosen), cards.indexOf(node)];
  if (asRange && ends[0] >= 0) {
    for (const { choice } of cards.slice(Math.min(...ends), Math.max(...ends) + 1)) selection.set(choice.key, choice);
  } else if (!selection.delete(node.choice.key)) selection.set(node.choice.key, node.choice);
  lastChosen = node.choice.key;
  one(".cover", node).focus({ preventScroll: true });
  drawSelection();
}

function selectAll() {
  for (const choice of present(all("main .grid").map((list) => list.choices()))) selection.set(choice.key, choice);
  drawSelection();
}

function clearSelection() {
  selection.clear();
  lastChosen = undefined;
  drawSelection();
}

function drawSelection() {
  selectableCards().forEach(markChosen);
  document.body.classList.toggle("selecting", selection.size > 0);
  const bar = one("#selection");
  if (!selection.size) return fill(bar);
  const focus = bar.contains(document.activeElement) && document.activeElement.dataset.key;
  const actions = [
    ...actionsFor([...selection.values()]),
    { label: "All", run: selectAll },
    { label: "Clear", run: clearSelection },
  ];
  fill(bar, html("b", {}, `${number(selection.size)} selected`), actions.map(button));
  byKey(focus, bar)?.focus();
}

function actionsFor(choices) {
  const [first] = choices;
  const groups = new Set(choices.map(({ home, image }) => home ?? image));
  const onlyPhotos = choices.every(({ isObject }) => !isObject);
  const onlyMembers = onlyPhotos && choices.every(({ home }) => home);
  const hasMembers = choices.some(({ home, isObject }) => home && !isObject);
  const isOneObject = groups.size === 1 && !onlyPhotos;
  return present([
    groups.size > 1 && { label: hasMembers ? "Merge their objects" : "Merge", key: "m", run: () => merge(choices) },
    isOneObject && { label: "Merge with…", key: "m", run: () => mergeWithChosen(first) },
    onlyPhotos && { label: hasMembers ? "Move to…" : "Add to…", key: "t", run: () => moveToChosen(choices) },
    onlyMembers && { label: "Detach", key: "d", run: () => detach(choices) },
    onlyMembers && choices.length > 1 && { label: "Split off", key: "s", run: () => splitOff(choices) },
    onlyMembers && choices.length === 1 && { label: "Pin", key: "p", run: () => pin(first) },
    choices.length === 1 && !onlyMembers && { label: "Name…", key: "n", run: () => askForName(first) },
  ]);
}
