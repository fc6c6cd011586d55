// The pages for curators: duplicates, leaks between two folders, and labels that disagree with their objects.

const duplicateTabs = () =>
  tabs([
    ["#duplicates", "Duplicates"],
    ["#leaks", "Leaks"],
  ]);

const fileCard = (file, caption, badge) => ({
  ...photoCard([file.path, file.image, file.object]),
  caption,
  badge,
  choice: null,
});
const group = (title, cards) =>
  html(
    "section",
    { class: "group" },
    html("h2", {}, title),
    grid(cards, (described) => described, "small"),
  );
const groups = (items, render) => gradually(html("div", { class: "groups" }), items, render);
const folderOf = (path) => path.slice(0, path.lastIndexOf("/") + 1);

PAGES.duplicates = async () => {
  const sets = await load("duplicates");
  if (!sets.length) return [heading("No duplicates", "No two files are copies of one exposure."), duplicateTabs()];
  const spare = (files) => files.slice(1).reduce((sum, { size }) => sum + size, 0);
  const copy = (file, place) => ({
    ...fileCard(
      file,
      [`${file.width} × ${file.height} · ${bytes(file.size)}`, html("br"), folderOf(file.path) || "./"],
      !place && "best",
    ),
  });
  const copies = sets.reduce((sum, files) => sum + files.length - 1, 0);
  return [
    heading(
      counted(sets.length, "set of duplicates", "sets of duplicates"),
      `Each set is copies of one exposure, with the best first. The ${counted(copies, "other")} take ${bytes(sets.reduce((sum, files) => sum + spare(files), 0))}. lhmst deletes nothing.`,
    ),
    duplicateTabs(),
    groups(sets, (files) => group(`${files.length} copies · ${bytes(spare(files))} spare`, files.map(copy))),
  ];
};

// The first two levels of folders, which with several roots begin with the roots.
function upperFolders(photos) {
  const roots = present(Object.values(overview.roots).map(({ prefix }) => prefix));
  const folders = new Set(photos.map(([path]) => folderOf(path)));
  const upper = [...folders].flatMap((folder) =>
    [1, 2].map((depth) => `${folder.split("/").slice(0, -1).slice(0, depth).join("/")}/`),
  );
  return [...new Set([...roots, ...upper.sort((a, b) => a.split("/").length - b.split("/").length)])].filter(
    (folder) => folder !== "/",
  );
}

// Each photo under `test` with a file under `train` that is a copy of it, or else shows its object.
function leaksBetween(train, test, photos, duplicates) {
  const exposures = new Map(duplicates.flatMap((files) => files.map(({ image }) => [image, files[0].image])));
  const files = photos.map(([path, image, object]) => ({ path, image, object, home: homeOf(image, object) }));
  const isUnder =
    (folder, other) =>
    ({ path }) =>
      path.startsWith(folder) && !(other.length > folder.length && path.startsWith(other));
  const training = files.filter(isUnder(train, test));
  const byExposure = Map.groupBy(training, ({ image }) => exposures.get(image));
  const byHome = Map.groupBy(training, ({ home }) => home);
  const leaks = files.filter(isUnder(test, train)).map((file) => {
    const copy = exposures.has(file.image) && byExposure.get(exposures.get(file.image))?.[0];
    return { file, isCopy: Boolean(copy), partner: copy || (file.home && byHome.get(file.home)?.[0]) };
  });
  return leaks.filter(({ partner }) => partner).sort((a, b) => b.isCopy - a.isCopy);
}

PAGES.leaks = async (_, parameters) => {
  const [photos, duplicates] = await Promise.all([load("photos"), load("duplicates")]);
  const meaning = "A leak is a test photo that has a copy, or another photo of its object, among the training photos.";
  const folders = upperFolders(photos);
  if (folders.length < 2) return [heading("No two folders to compare", meaning), duplicateTabs()];
  const likely = (pattern, among) => among.find((folder) => pattern.test(folder)) ?? among[0];
  const train = parameters.get("train") ?? likely(/train/i, folders);
  const test =
    parameters.get("test") ??
    likely(
      /test|val/i,
      folders.filter((folder) => folder !== train),
    );
  function chooser(name, title, chosen) {
    const options = folders.map((folder) => html("option", { value: folder, selected: folder === chosen }, folder));
    const change = ({ target }) => replaceAddress(hrefWith({ train, test, [name]: target.value }));
    return html("label", {}, `${title} `, html("select", { change, "data-key": name }, options));
  }
  const leaks = train === test ? [] : leaksBetween(train, test, photos, duplicates);
  const leak = ({ file, partner, isCopy }) =>
    group(isCopy ? "Copies of one exposure" : ["The same object: ", objectLink(file.home)], [
      fileCard(file, folderOf(file.path), "test"),
      fileCard(partner, folderOf(partner.path), "training"),
    ]);
  const title = train === test ? "Choose two folders" : leaks.length ? counted(leaks.length, "leak") : "No leaks";
  return [
    heading(title, meaning, chooser("train", "Training", train), chooser("test", "Test", test)),
    duplicateTabs(),
    groups(leaks, leak),
  ];
};

PAGES.audit = async () => {
  const suspects = await load("audit");
  const suspect = ({ label, likely_label, votes, photo, example }) =>
    group(`Labelled “${label}”, but likely “${likely_label}”`, [
      fileCard(photo, label, "suspect"),
      fileCard(example, likely_label, `1 of ${counted(votes, "match", "matches")}`),
    ]);
  return [
    await reviewTabs(),
    overview.labels
      ? heading(
          counted(suspects.length, "suspect label"),
          "Each photo's label disagrees with the photos that it matches. The most suspect come first.",
        )
      : heading("No labels yet", ["To check labels against the objects: ", command("audit")]),
    groups(suspects, suspect),
  ];
};
