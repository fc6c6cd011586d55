// What each batch did, and apart from that, the corrections and what they did.

const FILE_CHANGES = ["added", "changed", "moved", "removed"];

const changeTabs = () =>
  html(
    "nav",
    {},
    links(
      [
        ["#changes", "Batches"],
        ["#corrections", "Corrections"],
      ],
      `#${address().path.split("/")[0]}`,
    ),
  );

function eventCard({ id, name, event, image, gained, lost, other }) {
  const related = other && `${event === "merged" ? "into" : "from"} ${objectTitle(objectOf(other) ?? { id: other })}`;
  return {
    image: image ?? objectOf(id)?.iconic,
    title: objectTitle(objectOf(id)?.id === id ? objectOf(id) : { id, name }),
    caption: present([gained && `+${number(gained)}`, lost && `−${number(lost)}`, related]).join(" "),
    badge: event,
    href: objectHref(id),
  };
}

const firstOf = (shown, count, tableName) =>
  count > shown.length &&
  note(`The first ${number(shown.length)} of ${number(count)}. The table ${tableName} has them all.`);

PAGES.changes = async ([asked]) => {
  const batches = await load("batches");
  const batch = batches.find(({ batch }) => batch === Number(asked)) ?? batches[0];
  if (!batch) return heading("No batches yet", "A batch is what a sync finds added, changed, moved or removed.");
  const { events, event_count, files } = await load(`batch-${batch.batch}`);
  const counts = FILE_CHANGES.map((kind) => `${number(batch[kind])} ${kind}`).join(", ");
  const fileCount = FILE_CHANGES.reduce((sum, kind) => sum + batch[kind], 0);
  const neighbour = (step, label) =>
    batches.some((other) => other.batch === batch.batch + step) &&
    html("a", { class: "button", href: `#changes/${batch.batch + step}` }, label);
  const fileRow = ([change, path, image]) => [change, image ? link(`#photo/${image}`, path) : path];
  const batchRow = (row) => [
    link(`#changes/${row.batch}`, `Batch ${row.batch}`),
    localTime(row.time),
    ...FILE_CHANGES.map((kind) => row[kind]),
  ];
  return [
    heading(
      `Batch ${batch.batch}`,
      `${localTime(batch.time)}. Files: ${counts}.`,
      neighbour(-1, "← Older"),
      neighbour(1, "Newer →"),
    ),
    changeTabs(),
    events.length ? grid(events, eventCard, "small") : note("No object changed."),
    firstOf(events, event_count, "cluster_events"),
    html("h2", {}, "Files"),
    firstOf(files, fileCount, "batch_changes"),
    html(
      "details",
      { open: files.length <= 30 },
      html("summary", {}, counted(files.length, "file")),
      table(["Change", "Path"], files, fileRow),
    ),
    html("h2", {}, "All batches"),
    table(["Batch", "Time", "Added", "Changed", "Moved", "Removed"], batches, batchRow),
  ];
};

const CORRECTION_WORDS = {
  name: ({ name }) => `Named “${name}”`,
  pin: () => "Pinned as the iconic image",
  merge: () => "Merged into one object",
  detach: ({ images }) => `Detached ${counted(images.length, "photo")}`,
  separate: () => "Marked as different objects",
  unlink: () => "Marked as a wrong match",
};

function undoListed(correction) {
  const made = undoable.find(({ corrections }) => corrections.includes(correction.id));
  if (made) return undo(made);
  const entry = {
    corrections: [correction.id],
    preview: {},
    summary: `${CORRECTION_WORDS[correction.kind](correction)}.`,
  };
  undoable.push(entry);
  return undo(entry);
}

PAGES.corrections = async () => {
  const published = await load("corrections");
  const corrections = isServed ? await (await ask("api/corrections")).json() : published.corrections;
  const pictured = (image) =>
    html(
      "a",
      { href: `#photo/${image}`, "aria-label": "Open the photo" },
      filled(thumbnail(image), { error: ({ target }) => target.parentNode?.remove() }, []),
    );
  const run = (correction) =>
    isServed ? undoListed(correction) : showCommands([{ action: "undo", images: [correction.id] }]);
  const row = (correction) =>
    html(
      "div",
      { class: "row" },
      html("div", { class: "strip" }, correction.images.slice(0, 4).map(pictured)),
      html("span", {}, CORRECTION_WORDS[correction.kind](correction)),
      button({ label: "Undo", run: () => run(correction) }),
    );
  return [
    heading(
      counted(corrections.length, "correction"),
      "They hold through every sync, and are kept in corrections.toml.",
    ),
    changeTabs(),
    gradually(html("div", { class: "rows" }), corrections, row),
    published.events.length > 0 && [
      html("h2", {}, "What corrections and settings did to the objects"),
      grid(published.events, eventCard, "small"),
    ],
  ];
};
