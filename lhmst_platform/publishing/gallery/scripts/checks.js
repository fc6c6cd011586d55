// The pages for curators: duplicates, leaks between the roots, and labels that disagree with their objects.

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

PAGES.leaks = async () => {
  const leaks = await load("leaks");
  const meaning =
    "A leak is a photo with a copy, or another photo of its object, in another root, such as a training and a test set.";
  if (Object.keys(overview.roots).length < 2) {
    return [
      heading("This project has one root", meaning),
      duplicateTabs(),
      note("To compare two folders: ", html("code", {}, "lhmst leaks TRAIN TEST")),
    ];
  }
  const leak = ({ kind, a, b }) =>
    group(
      kind === "duplicate" ? "Copies of one exposure" : ["The same object: ", objectLink(a.object)],
      [a, b].map((file) => fileCard(file, folderOf(file.path) || "./", fileName(file.root))),
    );
  return [
    heading(leaks.length ? counted(leaks.length, "leak") : "No leaks", meaning),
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
