// Making and undoing corrections. Served pages send them, and the static gallery shows their commands.
//
// A plan is {steps, preview, summary}. Each step is {action, images, name}, and they are saved and undone together.

const CONTRADICTION = 409;

const undoable = [];
let sending = Promise.resolve();

// One at a time, so that each plan starts from the outcome of the last.
function inTurn(work) {
  return (sending = sending.then(work).catch((error) => say(error.message)));
}

// Shows the preview while the request is saved, and takes it back if that is refused.
async function save(path, request, onceShown) {
  try {
    say();
    await setUnsaved(request.preview);
    onceShown?.();
    await redraw();
    drawProgress();
    const answer = await (await ask(path, request)).json();
    await update().catch(() => {}); // it is saved, and `keepCurrent` will catch up
    return answer;
  } finally {
    await setUnsaved(null);
    await redraw();
    drawProgress();
  }
}

// Gives whether the correction was saved.
function correct(makePlan, afterUndo, overrule = false) {
  return inTurn(async () => {
    const plan = await withNewestFiles(makePlan);
    if (!isServed) return void showCommands(plan.steps);
    const { steps, preview, summary } = plan;
    const redo = () => correct(() => plan, afterUndo, overrule);
    const entry = { preview: reversed(preview), summary, afterUndo, redo };
    try {
      entry.corrections = (await save("api/correct", { steps, preview, overrule }, clearSelection)).corrections;
    } catch (error) {
      if (error.status !== CONTRADICTION) throw error;
      return say(error.message, { label: "Overrule it", key: "o", run: () => correct(makePlan, afterUndo, true) });
    }
    undoable.push(entry);
    say(summary, ...(plan.offers ?? []), { label: "Undo", key: "u", run: undo });
    return true;
  });
}

function undo(chosen) {
  return inTurn(async () => {
    const entry = chosen ?? undoable.at(-1);
    if (!undoable.includes(entry)) return say("Nothing is left to undo here. Changes lists the earlier corrections.");
    undoable.splice(undoable.indexOf(entry), 1);
    await save("api/undo", { corrections: entry.corrections, preview: entry.preview }, entry.afterUndo);
    say(`Undone: ${entry.summary}`, ...(entry.redo ? [{ label: "Redo", key: "r", run: entry.redo }] : []));
  });
}

// Call it before the preview is in force.
function reversed(preview) {
  const each = (entries, change) =>
    Object.fromEntries(Object.entries(entries ?? {}).map(([key, value]) => [key, change(value)]));
  return {
    objects: each(preview.objects, ({ id }) => objects.get(id) ?? { id, into: null }),
    moves: each(preview.moves, ({ path, from }) => ({ path, to: from })),
    hidden: each(preview.hidden, (isHidden) => !isHidden),
  };
}

// The preview of photos going to the object `target`, which may be new, or with null to no object.
async function previewOfMoving(photos, target) {
  const moving = photos.filter(({ home }) => home !== target?.id);
  const preview = { objects: {}, moves: {} };
  for (const { image, path, home } of moving) preview.moves[image] = { path, from: home, to: target?.id ?? null };
  for (const id of new Set(present(moving.map(({ home }) => home)))) {
    const rest = (await membersOf(id)).members.filter(({ image }) => !preview.moves[image]);
    const isLeftAlone = rest.length === 1 && !objectOf(id).name;
    if (isLeftAlone) preview.moves[rest[0].image] = { path: rest[0].path, from: id, to: null };
    preview.objects[id] =
      rest.length && !isLeftAlone
        ? summaryWith(objectOf(id), rest)
        : { id, into: (!isLeftAlone && target?.id) || null };
  }
  if (target) preview.objects[target.id] = summaryWith(target, [...(await membersOf(target.id)).members, ...moving]);
  return preview;
}

function summaryWith(object, members) {
  const iconic = members.find(({ image }) => image === object.iconic) ?? members[0];
  const others = members.map(({ image }) => image).filter((image) => image !== iconic.image);
  return {
    ...object,
    size: members.length,
    iconic: iconic.image,
    path: iconic.path,
    others: others.sort().slice(0, 4),
  };
}

const newObject = ({ image }) => ({ id: provisionalId(image), iconic: image });
const imagesOf = (choices) => [...new Set(choices.map(({ image }) => image))];
const distinct = (choices) => [...new Map(choices.map((choice) => [choice.image, choice])).values()];
const photoWords = (photos) => (photos.length === 1 ? fileName(photos[0].path) : counted(photos.length, "photo"));

async function mergePlan(choices) {
  const merged = [...new Set(choices.map(({ home }) => objectOf(home)))]
    .filter(Boolean)
    .sort((a, b) => b.size - a.size);
  const lone = distinct(choices.filter(({ home }) => !home));
  const name = [...new Set(present(merged.map((object) => object.name)))].join(" / ") || null;
  const target = { ...(merged[0] ?? newObject(lone[0])), name };
  const joining = [...lone];
  for (const { id } of merged.slice(1)) {
    for (const member of (await membersOf(id)).members) joining.push(photoChoice(member, id));
  }
  const parts = present([merged.length && counted(merged.length, "object"), lone.length && photoWords(lone)]);
  return {
    steps: [{ action: "merge", images: imagesOf(choices) }],
    preview: await previewOfMoving(joining, target),
    summary: `Merged ${parts.join(" and ")} into ${merged.length ? objectTitle(target) : "a new object"}.`,
  };
}

const detachPlan = async (photos) => ({
  steps: [{ action: "detach", images: imagesOf(photos) }],
  preview: await previewOfMoving(distinct(photos), null),
  summary: `Detached ${photoWords(photos)}.`,
});

const merge = (choices) => correct(() => mergePlan(choices));
const detach = (photos) => correct(() => detachPlan(photos));

function move(photos, target) {
  // An object that moves whole leaves nothing to detach from.
  const byHome = Map.groupBy(distinct(photos), ({ home }) => home);
  const leavesSome = (home) => !objectOf(target.id) || byHome.get(home).length < objectOf(home).size;
  const leaving = distinct(photos).filter(({ home }) => home && home !== target.id && leavesSome(home));
  return correct(async () => ({
    steps: present([
      leaving.length && { action: "detach", images: imagesOf(leaving) },
      { action: "merge", images: imagesOf([{ image: target.iconic }, ...photos]) },
    ]),
    preview: await previewOfMoving(distinct(photos), target),
    summary: `Moved ${photoWords(photos)} to ${objectOf(target.id) ? objectTitle(target) : "a new object"}.`,
  }));
}

const splitOff = (photos) => move(photos, newObject(photos[0]));

function pin({ image, path, home }) {
  return correct(async () => ({
    steps: [{ action: "pin", images: [image] }],
    preview: {
      objects: { [home]: summaryWith({ ...objectOf(home), iconic: image }, (await membersOf(home)).members) },
    },
    summary: `${fileName(path)} now stands for ${placeOf(home)}.`,
  }));
}

function rename(choice, typed) {
  const name = typed.trim().replace(/\s+/g, " ");
  return correct(async () => {
    const named = { ...(objectOf(choice.home) ?? newObject(choice)), name: name || null };
    const twin =
      name && everyObject().find((other) => other.id !== named.id && folded(other.name ?? "") === folded(name));
    const mergeTwins = () => merge([objectChoice(twin), { ...choice, home: homeOf(choice.image, choice.home) }]);
    return {
      steps: [{ action: "name", images: [choice.image], name }],
      preview: choice.home ? { objects: { [named.id]: named } } : await previewOfMoving([choice], named),
      summary: name ? `Named it “${name}”.${twin ? " Another object has that name." : ""}` : "Removed the name.",
      offers: twin ? [{ label: "Merge the two", run: mergeTwins }] : [],
    };
  });
}

// An object's title, which in a served page is edited in place.
function nameField(object) {
  if (!isServed) return objectTitle(object);
  function commit({ target }) {
    if (target.value === target.defaultValue) return;
    target.defaultValue = target.value;
    rename(objectChoice(object), target.value).then((isSaved) => isSaved || redraw());
  }
  function leave({ key, target, isComposing }) {
    if (isComposing || (key !== "Enter" && key !== "Escape")) return;
    if (key === "Escape") target.value = target.defaultValue;
    target.blur();
    one(".cover", target.closest(".card, .hero")).focus();
  }
  return html("input", {
    class: "name",
    value: object.name,
    placeholder: `${objectTitle({ id: object.id })} · add a name`,
    "aria-label": objectTitle(object),
    "data-key": `name ${object.id}`,
    autocomplete: "off",
    blur: commit,
    keydown: leave,
  });
}

async function askForName(choice) {
  const name = await question(
    choice.home ? `Name ${placeOf(choice.home)}` : `Name ${fileName(choice.path)}`,
    (answer) => {
      const field = html("input", { "aria-label": "Name", value: objectOf(choice.home)?.name, required: !choice.home });
      const submit = (event) => (event.preventDefault(), answer(field.value));
      return [
        !choice.home && note("A named photo becomes an object, which later photos of the same thing join."),
        html("form", { class: "controls", submit }, field, html("button", { class: "button primary" }, "Save")),
      ];
    },
  );
  if (name !== undefined) rename(choice, name);
}

// The likely objects come first, then those with a name.
async function chooseObject(title, choices) {
  const own = new Set(choices.flatMap(({ home, image, isObject }) => (isObject ? [home] : [image])));
  const likely = new Set();
  for (const { a, b } of (await withNewestFiles(() => load("review"))).merges) {
    for (const [end, other] of [
      [a, b],
      [b, a],
    ]) {
      if (own.has(end.image) || own.has(homeOf(end.image, end.object))) likely.add(homeOf(other.image, other.object));
    }
  }
  const rank = ({ id, name }) => (likely.has(id) ? 0 : name ? 1 : 2);
  const offered = everyObject()
    .filter(({ id }) => choices.some(({ home }) => home !== id))
    .sort((a, b) => rank(a) - rank(b));
  return question(title, (answer) => {
    const results = html("div", { class: "choices" });
    const describe = (object) => ({
      image: object.iconic,
      title: objectTitle(object),
      caption: counted(object.size, "photo"),
      badge: likely.has(object.id) && "likely",
      click: () => answer(object),
    });
    function list(query) {
      const fits = matcher(query);
      const found = offered.filter((object) => fits(objectTitle(object)));
      fill(results, found.length ? grid(found, describe, "small") : note("No other object fits that."));
    }
    list("");
    const takeFirst = (event) => (event.preventDefault(), one(".cover", results)?.click());
    const field = html("input", {
      placeholder: "Find an object",
      "aria-label": "Find an object",
      input: () => list(field.value),
    });
    return [
      html(
        "div",
        { class: "strip" },
        choices.slice(0, 8).map(({ image }) => thumbnail(image)),
      ),
      html("form", { class: "controls", submit: takeFirst }, field),
      results,
    ];
  });
}

async function mergeWithChosen(choice) {
  const other = await chooseObject(`Merge ${placeOf(choice.home)} with…`, [choice]);
  if (other) merge([choice, objectChoice(other)]);
}

async function moveToChosen(photos) {
  const target = await chooseObject(`Put ${photoWords(photos)} in…`, photos);
  if (target) move(photos, target);
}

function progressWords() {
  const saved = `Saved ${counted(state.previews.length, "correction")}`;
  if (unsaved) return "Saving…";
  if (state.failure) return `${saved}, but the results could not be updated: ${state.failure}`;
  if (!state.previews.length) return state.held_by && "A sync is running. Its results will appear here.";
  return `${saved}. ${state.held_by ? "The results follow when the running sync has ended." : "Updating the results…"}`;
}

function drawProgress() {
  const [progress, text] = [one("#progress"), progressWords()];
  const retry = state.failure && button({ label: "Try again", run: () => inTurn(() => ask("api/publish", {})) });
  if (progress.firstChild?.textContent !== text) fill(progress, text && html("span", {}, text), retry);
}
