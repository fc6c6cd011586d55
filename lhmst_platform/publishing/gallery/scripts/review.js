// The review queue: the likeliest merges and the most doubtful members, one question at a time.

const questionKey = ({ a, b }) => `${a.image} ${b.image}`;
const endChoice = (end) => photoChoice(end, homeOf(end.image, end.object));

const QUEUES = {
  merges: {
    title: "Likely merges",
    asks: () => "Do these show the same object?",
    chance: "that they do",
    isOpen: (a, b) => !a.home || a.home !== b.home,
    labels: ["Yes, merge", "No, they differ"],
    yes: (a, b) => mergePlan([a, b]),
    no: (a, b) => ({
      steps: [{ action: "separate", images: [a.image, b.image] }],
      summary: "Marked as different objects.",
    }),
  },
  members: {
    title: "Doubtful",
    asks: (_, b) => `Does the first photo show ${placeOf(b.home)}?`,
    chance: "that it does",
    isOpen: (a, b) => a.home && a.home === b.home,
    labels: ["Yes, keep it", "No, detach it"],
    yes: (a, b) => ({
      steps: [{ action: "merge", images: [a.image, b.image] }],
      summary: `Kept ${fileName(a.path)} in ${placeOf(a.home)}.`,
    }),
    no: (a) => detachPlan([a]),
  },
};

// The question on the screen stays there through new results, so that a key never answers another than was seen.
const asked = {};
const passed = new Set();

const isOpen = (name, item) =>
  !hidden.get(questionKey(item)) && QUEUES[name].isOpen(endChoice(item.a), endChoice(item.b));
const openQuestions = async (name) => (await load("review"))[name].filter((item) => isOpen(name, item));

async function lookUpEnds(item) {
  for (const end of [item.a, item.b]) end.object = (await detailsOf(end.image, end.object))?.photo.object;
}

async function reviewTabs() {
  const counts = await Promise.all(Object.keys(QUEUES).map(async (name) => (await openQuestions(name)).length));
  const pages = Object.entries(QUEUES).map(([name, { title }], place) => [
    `#review/${name}`,
    `${title} (${number(counts[place])})`,
  ]);
  return tabs([...pages, ["#audit", "Labels"]]);
}

PAGES.review = async ([name]) => {
  if (!Object.hasOwn(QUEUES, name)) {
    const hasOnlyMembers = !(await openQuestions("merges")).length && (await openQuestions("members")).length;
    return new Redirect(hasOnlyMembers ? "#review/members" : "#review/merges");
  }
  const queue = QUEUES[name];
  const navigation = await reviewTabs();
  if (asked[name]) await lookUpEnds(asked[name]);
  const open = await openQuestions(name);
  const item = (asked[name] = present([asked[name], open]).find(
    (next) => isOpen(name, next) && !passed.has(questionKey(next)),
  ));
  if (!item) {
    const again =
      open.length > 0 &&
      button({ label: `Show the ${number(open.length)} skipped`, run: () => (passed.clear(), redraw()) });
    return [navigation, heading("Nothing left in this list", "New questions come with new photos.", again)];
  }

  const key = questionKey(item);
  function moveOn() {
    passed.add(key);
    asked[name] = null;
    return redraw();
  }
  function comeBack() {
    passed.delete(key);
    asked[name] = item;
  }
  async function reply(planOf) {
    if (asked[name] !== item) return;
    // The ends are looked up when the answer's turn comes, as an earlier answer may have moved them.
    async function plan() {
      const made = await planOf(endChoice(item.a), endChoice(item.b));
      return { ...made, preview: { ...made.preview, hidden: { [key]: true } } };
    }
    const saving = correct(plan, comeBack);
    if (!isServed) return;
    moveOn();
    if (!(await saving)) (comeBack(), redraw());
  }
  const actions = [
    { label: queue.labels[0], key: "y", primary: true, run: () => reply(queue.yes) },
    { label: queue.labels[1], key: "n", run: () => reply(queue.no) },
    { label: "Skip", key: "s", run: moveOn },
  ];
  const side = (end, region, showsObject) => {
    const object = showsObject && objectOf(endChoice(end).home);
    const others =
      object && [object.iconic, ...(object.others ?? [])].filter((image) => image !== end.image).slice(0, 4);
    return figure(
      end,
      region,
      object
        ? [
            html("b", {}, objectLink(object.id), ` · ${counted(object.size, "photo")}`),
            html("div", { class: "strip" }, others.map(thumbnail)),
          ]
        : html("b", {}, showsObject ? "A photo in no object" : "The photo in doubt"),
    );
  };
  const chance = item.probability != null && ` The chance ${queue.chance} is about ${percent(item.probability)}.`;
  const top = heading(
    queue.asks(endChoice(item.a), endChoice(item.b)),
    [item.kind && linkWords(item), chance],
    actions.map(button),
  );
  top.actions = actions;
  return [navigation, top, pair(side(item.a, item.region, name === "merges"), side(item.b, item.other_region, true))];
};
