// The results as the pages see them: the published data files, under the previews of corrections that are not
// published yet.
//
// A preview says how things will stand, and not what to change, so it does no harm over results that already hold it:
//   objects  {id: the object's summary, or {into: another id or null}}
//   moves    {image: {path, to: an object's id or null}}
//   hidden   {key: whether this question of the review is answered}

const isServed = document.documentElement.dataset.served === "true";

let overview = null;
let state = { previews: [] };
let objects = new Map();
let moves = new Map();
let hidden = new Map();

// A page opened from a file may not fetch, but it may load scripts. Each data file is one call to `receive`.
function receive(data) {
  document.currentScript.data = data;
}

function loadScript(src) {
  return new Promise((resolve, reject) => {
    const script = html("script", { src, load: () => resolve(script.data), error: () => reject(new Missing(src)) });
    document.head.append(script);
    script.remove();
  });
}

class Missing extends Error {}

const loaded = new Map();
function loadFile(name) {
  if (!loaded.has(name)) {
    loaded.set(name, loadScript(`data/${name}`));
    loaded.get(name).catch(() => loaded.delete(name));
  }
  return loaded.get(name);
}
const load = async (subject) => overview.files[subject] && loadFile(overview.files[subject]);

async function ask(path, body) {
  const isJson = body && !(body instanceof Blob);
  const request = body && { method: "POST", body: isJson ? JSON.stringify(body) : body };
  const response = await fetch(path, request).catch(() => {
    throw new Error("lhmst serve does not answer. Start it again, and this page goes on.");
  });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

// Takes in the newest results and previews, and tells whether anything is different. One update runs at a time.
let updating = Promise.resolve();
function update() {
  return (updating = updating.catch(() => {}).then(takeNewest));
}

// Does `work` again if a publication has just deleted a data file that it needed.
async function withNewestFiles(work) {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Missing && (await update()))) throw error;
    redraw();
    return withNewestFiles(work);
  }
}

async function takeNewest() {
  const newest = isServed
    ? await (await ask(`api/state?known=${state.version ?? ""}`)).json()
    : await loadScript(`latest.js?${Date.now()}`).then((latest) => ({
        latest,
        version: latest.overview,
        previews: [],
      }));
  if (newest.version === state.version) return false;
  overview =
    newest.latest?.layout === document.documentElement.dataset.layout ? await loadFile(newest.latest.overview) : null;
  const current = new Set([newest.latest?.overview, ...Object.values(overview?.files ?? {})]);
  for (const name of loaded.keys()) if (!current.has(name)) loaded.delete(name);
  await applyPreviews(newest);
  return true;
}

// The preview of the correction that is being saved, or null.
let unsaved = null;
function setUnsaved(preview) {
  unsaved = preview;
  return withNewestFiles(() => (updating = updating.catch(() => {}).then(() => applyPreviews(state))));
}

async function applyPreviews(newest) {
  const previews = present([newest.previews, unsaved]);
  const lastingIds = await lastingIdsFor(previews);
  state = newest;
  objects = new Map(overview?.objects.map((object) => [object.id, object]));
  [moves, hidden] = [new Map(), new Map()];
  for (const [id, into] of lastingIds) objects.set(id, { id, into });
  for (const preview of previews) {
    for (const object of Object.values(preview.objects ?? {})) {
      const id = lastingIds.get(object.id) ?? object.id;
      if (id === object.id || !preview.objects[id]) objects.set(id, { ...object, id });
    }
    for (const [image, move] of Object.entries(preview.moves ?? {})) moves.set(image, move);
    for (const [key, isHidden] of Object.entries(preview.hidden ?? {})) hidden.set(key, isHidden);
  }
}

// For each provisional id in the previews whose object has been published meanwhile, the id that it got.
async function lastingIdsFor(previews) {
  const lastingIds = new Map();
  for (const { id } of previews.flatMap((preview) => Object.values(preview.objects ?? {}))) {
    if (!isProvisional(id) || previews.some(({ moves }) => moves?.[imageBehind(id)]?.to === id)) continue;
    const lastingId = await publishedHome(imageBehind(id));
    if (lastingId) lastingIds.set(id, lastingId);
  }
  return lastingIds;
}

// An object that a correction makes has no id until it is published, so it goes by one of its images.
const provisionalId = (image) => `with-${image}`;
const imageBehind = (id) => id.slice(provisionalId("").length);
const isProvisional = (id) => typeof id === "string";

function objectOf(id, passed = []) {
  const object = passed.includes(id) ? undefined : objects.get(id);
  return object && "into" in object ? objectOf(object.into, [...passed, id]) : object;
}

const everyObject = () => [...objects.values()].filter((object) => !("into" in object)).sort((a, b) => b.size - a.size);

// The id of the object that holds an image now, given the one that held it when the results were published.
const homeOf = (image, published) => objectOf(moves.has(image) ? moves.get(image).to : published)?.id ?? null;

async function membersOf(id) {
  const { members = [], views = [] } = (await load(id)) ?? {};
  const staying = members.filter(({ image }) => homeOf(image, id) === id);
  const known = new Set(staying.map(({ image }) => image));
  const arriving = [...moves].filter(([image]) => !known.has(image) && homeOf(image) === id);
  return {
    members: [...arriving.map(([image, { path }]) => ({ image, path, kind: "correction" })), ...staying],
    views,
  };
}

const publishedHome = async (image) => (await load("photos")).find((photo) => photo[1] === image)?.[2];

// All that was published about an image. A right `guess` at its object spares loading the list of all photos.
async function detailsOf(image, guess) {
  async function within(id) {
    const members = (await load(id ?? `alone-${image[0]}`))?.members ?? [];
    const photo = members.find((member) => member.image === image);
    return photo && { photo: { ...photo, object: id }, members };
  }
  return (await within(guess)) ?? within(await publishedHome(image));
}

// A browser follows a link to a file only from a file. Photos that are not on a disk have no such link.
function originalUrl({ image, root, path, url }) {
  if (isServed) return `original/${image}`;
  const { prefix, url: base } = overview.roots[root];
  if (!base || location.protocol !== "file:") return null;
  return `${base}/${url ?? path.slice(prefix.length).split("/").map(encodeURIComponent).join("/")}`;
}

const largerUrl = (photo) =>
  isServed ? `picture/${photo.image}` : /\.(jpe?g|png|webp|avif)$/i.test(photo.path) && originalUrl(photo);
