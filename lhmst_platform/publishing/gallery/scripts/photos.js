// The lists of files, and the search through names and paths.

// A photo of an object opens inside it. One that is alone opens above the list.
function photoCard([path, image, published]) {
  const home = homeOf(image, published);
  return {
    image,
    title: fileName(path),
    tooltip: path,
    caption: placeOf(home),
    href: home ? photoHref(image, home) : hrefWith({ photo: image }),
    choice: photoChoice({ image, path }, home),
  };
}

const photoTabs = () =>
  tabs([
    ["#photos", "All"],
    ["#photos/alone", "In no object"],
    ["#skipped", `Skipped (${number(overview.skipped)})`],
  ]);

PAGES.photos = async ([filter]) => {
  const photos = await load("photos");
  const alone = photos.filter(([, image, published]) => !homeOf(image, published));
  return [
    heading(counted(photos.length, "photo"), `${number(alone.length)} in no object. Open one to see why.`),
    photoTabs(),
    grid(filter ? alone : photos, photoCard, "small"),
  ];
};

PAGES.photo = async ([image]) => new Redirect(photoHref(image, homeOf(image, await publishedHome(image))));

const skippedTable = (files) => table(["Path", "Reason"], files);

PAGES.skipped = async () => {
  const files = await load("skipped");
  if (!files.length) return [heading("No skipped files", "Every file was read."), photoTabs()];
  return [
    heading(counted(files.length, "skipped file"), "Each is tried again when it changes."),
    photoTabs(),
    skippedTable(files),
  ];
};

PAGES.search = async (_, parameters) => {
  const query = parameters.get("q") ?? "";
  const fits = matcher(query);
  const [photos, skipped] = await Promise.all([load("photos"), load("skipped")]);
  const found = [
    [everyObject().filter((object) => fits(objectTitle(object))), "object", (items) => grid(items, objectCard)],
    [skipped.filter(([path]) => fits(path)), "skipped file", skippedTable],
    [photos.filter(([path]) => fits(path)), "photo", (items) => grid(items, photoCard, "small")],
  ].filter(([items]) => items.length);
  return [
    heading(
      query.trim() ? `Search for “${query.trim()}”` : "Search",
      !found.length && "No object's name and no file's path fits that.",
    ),
    found.map(([items, noun, render]) => [html("h2", {}, counted(items.length, noun)), render(items)]),
  ];
};

function searchAsTyped({ target }) {
  const href = hrefWith({ q: target.value }, "search");
  return address().path === "search" ? replaceAddress(href) : go(href);
}
