// Searching with a photo, or with a box on one: a file that is dropped, pasted or chosen, or a photo of the collection.

const droppedFiles = new Map();
const searches = new Map();

function searchWithFile(file) {
  if (!file) return;
  const dropped = crypto.randomUUID().slice(0, 8);
  droppedFiles.set(dropped, { file });
  go(`#find?dropped=${dropped}`);
}

// Starts a search unless it was made on these results, and draws the page again when the answer comes.
function searchFor(image, dropped, box) {
  const key = JSON.stringify([
    image,
    dropped?.file.name,
    address().parameters.get("dropped"),
    box,
    state.latest.overview,
  ]);
  if (!searches.has(key)) {
    const search = {};
    searches.set(key, search);
    const query = new URLSearchParams(
      present([{ image, box }])
        .flatMap(Object.entries)
        .filter(([, value]) => value),
    );
    upload(`api/find?${query}`, dropped?.file)
      .then(async (response) => (search.found = await response.json()))
      .catch((error) => (search.problem = error.message))
      .then(redraw)
      .then(() => dropped && !dropped.picture && showDropped(dropped));
  }
  return searches.get(key);
}

async function upload(path, file = new Blob()) {
  // Checked here too, since a browser reports a refusal in mid-upload only as a broken connection.
  if (file.size > state.upload_limit)
    throw new Error(`The file is larger than ${bytes(state.upload_limit)}. lhmst find takes any size.`);
  return ask(path, file);
}

// The server's picture is shown, since a browser reads fewer formats, and may turn a photo another way up.
async function showDropped(dropped) {
  const response = await upload("api/picture", dropped.file).catch(() => null);
  if (!response) return;
  const [width, height] = response.headers.get("Full-Size").split("x").map(Number);
  dropped.picture = { width, height, larger: URL.createObjectURL(await response.blob()) };
  redraw();
}

PAGES.find = async (_, parameters) => {
  if (!isServed) return heading("Searching with a photo needs lhmst serve", command("serve"));
  const [image, box, dropped] = [
    parameters.get("image"),
    parameters.get("box"),
    droppedFiles.get(parameters.get("dropped")),
  ];
  const field = html("input", { type: "file", hidden: true, change: () => searchWithFile(field.files[0]) });
  const choose = [field, button({ label: "Choose a photo…", primary: !image && !dropped, run: () => field.click() })];
  const own = image && (await detailsOf(image))?.photo;
  if (!own && !dropped) {
    return [
      heading(
        "Search with a photo",
        "See which object it shows, and where it appears. The photo is not added to the collection.",
      ),
      html("div", { class: "target" }, note("Drop a photo on any page, or paste one."), choose),
    ];
  }

  const { found, problem } = searchFor(image, dropped, box);
  const picture = own ? { ...own, larger: largerUrl(own) } : dropped.picture;
  const frame = picture && framed(picture, box && cornersOf(box.split(",").map(Number)), picture.larger);
  if (frame) allowBoxes(frame, picture, (drawnBox) => go(hrefWith({ box: drawnBox })), { byTouch: true });
  const matches = found?.matches.filter((match) => match.image !== image) ?? [];
  const matchCard = (match) => ({
    ...photoCard([match.path, match.image, match.object]),
    cover: html("div", { class: "stage" }, framed(match, match.region)),
    caption: [placeOf(homeOf(match.image, match.object)), html("br"), counted(match.inliers, "matching point")],
  });
  const object = objectOf(found?.object);
  const verdict = object
    ? ["It shows ", objectLink(object.id)]
    : matches.length
      ? "Its matches are in no object"
      : found
        ? "No other photo matches"
        : problem
          ? "This cannot be searched"
          : "Searching…";
  const advice = box
    ? "Try a larger box, or one with more texture."
    : "Drag a box over its subject to search with that alone.";
  const summary = matches.length
    ? `The outline shows where ${box ? "the detail" : "it"} lies in each photo.`
    : found && advice;
  return [
    heading(
      verdict,
      problem ?? summary,
      box && button({ label: "Whole photo", run: () => go(hrefWith({ box: null })) }),
      choose,
    ),
    html(
      "div",
      { class: "finding" },
      !(problem && !frame) &&
        html(
          "figure",
          {},
          html("div", { class: "stage" }, frame),
          html("figcaption", {}, note(own ? own.path : dropped.file.name), boxHint()),
        ),
      grid(matches, matchCard, "small"),
    ),
  ];
};
