// The pages, and the choice between them by the address's fragment.

const overview = JSON.parse(document.getElementById("overview").textContent);
const objectsById = new Map(overview.objects.map((object) => [object.id, object]));
const lastBatch = overview.last_batch;

const objectTitle = (object) => object.name ?? `Object ${object.id}`;
const isNew = (batch) => batch > 1 && batch === lastBatch;
// `url` is given for a name that is not UTF-8. Photos that are not on a disk have no link.
const originalUrl = (path, url) =>
  overview.root_url && `${overview.root_url}/${url ?? path.split("/").map(encodeURIComponent).join("/")}`;

// A page opened from a file may not fetch, but it may load scripts. Each data file is one call to `receive`.
const loaded = new Map();
function receive(data) {
  document.currentScript.data = data;
}
function load(name) {
  if (!loaded.has(name)) {
    loaded.set(
      name,
      new Promise((resolve, reject) => {
        document.head.append(
          html("script", { src: `data/${name}`, load: ({ target }) => resolve(target.data), error: reject }),
        );
      }),
    );
  }
  return loaded.get(name).catch(() => null);
}

function objectsPage() {
  const render = (object) =>
    card({
      image: object.iconic,
      others: object.others,
      title: objectTitle(object),
      caption: counted(object.size, "image"),
      badge: lastBatch > 1 && object.event,
      href: `#object/${object.id}`,
    });
  const textOf = (object) => `${object.name ?? ""}\nObject ${object.id}\n${object.path}`;
  const [search, results] = searchable(overview.objects, textOf, render, "Find an object by name");
  const summary = `${overview.grouped.toLocaleString("en")} of ${counted(overview.images, "image")} show one of them. Updated ${localTime(overview.published_at)}.`;
  if (!overview.objects.length) return [heading("No objects yet", "An object needs two photos that match.")];
  return [heading(counted(overview.objects.length, "object"), summary, search), results];
}

function photoCard([path, image, object, url]) {
  const caption = object ? objectTitle(objectsById.get(object)) : "in no object";
  return card({
    image,
    title: fileName(path),
    tooltip: path,
    caption,
    href: object ? `#object/${object}` : originalUrl(path, url),
  });
}

function photosPage(photos, filter) {
  const alone = photos.filter(([, , object]) => !object);
  const [search, results] = searchable(
    filter ? alone : photos,
    ([path, image]) => `${path}\n${image}`,
    photoCard,
    "Find a photo by path",
    "small",
  );
  const tabs = links(
    [
      ["#photos", "All"],
      ["#photos/alone", "In no object"],
    ],
    filter ? "#photos/alone" : "#photos",
  );
  return [
    heading(counted(photos.length, "photo"), `${alone.length.toLocaleString("en")} in no object.`, search),
    html("nav", {}, tabs),
    results,
  ];
}

function changesPage({ batches, events, files, file_count }) {
  if (!batches.length)
    return [heading("No batches yet", "A batch is what a sync finds added, changed, moved or removed.")];
  const eventCard = ({ id, event, image, gained, lost, other }) => {
    const object = objectsById.get(id);
    const related = other && `${event === "merged" ? "into" : "from"} object ${other}`;
    const caption = [gained && `+${gained}`, lost && `−${lost}`, related].filter(Boolean).join(" ");
    return card({
      image,
      title: objectTitle(object ?? { id }),
      caption,
      badge: event,
      href: object && `#object/${id}`,
    });
  };
  const kinds = ["added", "changed", "moved", "removed"];
  const counts = kinds.map((kind) => `${batches[0][kind].toLocaleString("en")} ${kind}`).join(", ");
  return [
    heading(`Batch ${batches[0].batch}`, `${localTime(batches[0].time)}. Files: ${counts}.`),
    events.length ? grid(events, eventCard, "small") : note("No object changed."),
    html("h2", {}, "Files"),
    file_count > files.length &&
      note(`The first ${files.length} of ${file_count}. The table batch_changes has them all.`),
    html(
      "details",
      { open: files.length <= 30 },
      html("summary", {}, counted(files.length, "file")),
      table(["Change", "Path"], files),
    ),
    html("h2", {}, "All batches"),
    table(
      ["Batch", "Time", "Added", "Changed", "Moved", "Removed"],
      batches.map((batch) => [batch.batch, localTime(batch.time), ...kinds.map((kind) => batch[kind])]),
    ),
  ];
}

function skippedPage(files) {
  if (!files.length) return [heading("No skipped files", "Every file was read.")];
  return [
    heading(counted(files.length, "skipped file"), "Each is tried again when it changes."),
    table(["Path", "Reason"], files),
  ];
}

async function pageFor(name, ...rest) {
  const object = name === "object" && objectsById.get(Number(rest[0]));
  if (name === "object" && !object) return [heading("No such object", "It may have merged into another or vanished.")];
  const [file, render] = object
    ? [overview.files[object.id], (data) => objectPage(object, data, ...rest.slice(1))]
    : [overview.files[name], { photos: photosPage, changes: changesPage, skipped: skippedPage }[name]];
  if (!render) return objectsPage();
  const data = await load(file);
  return data ? render(data, ...rest) : [heading("There are newer results", "Reload this page to see them.")];
}

// Going back should find a long list as it was left, so the lists that lead to objects are kept.
const visited = new Map();
let shown;
async function show() {
  const address = location.hash.slice(1);
  const [name, ...rest] = address.split("/");
  if (shown) shown.scroll = scrollY;
  const page = visited.get(address) ?? { nodes: (await pageFor(name, ...rest)).filter(Boolean), scroll: 0 };
  if (address !== location.hash.slice(1)) return;
  if (name !== "object") visited.set(address, page);
  const pages = [
    ["#", "Objects"],
    ["#photos", "Photos"],
    ["#changes", "Changes"],
    ["#skipped", "Skipped"],
  ];
  document.querySelector("header nav").replaceChildren(...links(pages, name === "object" ? "#" : `#${name}`));
  document.querySelector("dialog").close();
  document.querySelector("main").replaceChildren(...page.nodes);
  document.title = `${document.querySelector("h1").textContent} · lhmst`;
  scrollTo(0, page.scroll);
  shown = page;
}

history.scrollRestoration = "manual";
addEventListener("hashchange", show);
document.querySelector("dialog").addEventListener("click", ({ target }) => target.matches("dialog") && target.close());
show();
