// An object's page: its members, its views and its tree, and the pair that joined each member.

const TREE_NODES_AT_ONCE = 150;

function objectPage(summary, { members, views }, tab, focus) {
  const byImage = new Map(members.map((member) => [member.image, member]));
  const base = `#object/${summary.id}`;
  const open = (member) => showMember(member, byImage.get(member.parent));
  const iconic = byImage.get(summary.iconic);
  const memberCard = (member) =>
    card({
      image: member.image,
      title: fileName(member.path),
      tooltip: member.path,
      caption: member.inliers
        ? counted(member.inliers, "inlier")
        : member.joined_by
          ? `by ${member.joined_by}`
          : "root",
      badge: member === iconic ? "iconic" : isNew(member.batch) && "new",
      click: () => open(member),
    });
  const viewCard = (view, place) =>
    card({
      image: view.iconic,
      title: `View ${place + 1}`,
      caption: counted(view.images.length, "image"),
      href: `${base}/views/${view.iconic}`,
    });

  function content() {
    if (tab === "tree") return treeTab(members, byImage.get(focus), iconic, `${base}/tree`, open);
    if (tab !== "views") return [grid([iconic, ...members.filter((member) => member !== iconic)], memberCard, "small")];
    const chosen = views.find((view) => view.iconic === focus);
    if (!chosen)
      return [
        views.length ? grid(views, (view) => viewCard(view, views.indexOf(view))) : note("No popular view was found."),
      ];
    return [
      html("h2", {}, `View ${views.indexOf(chosen) + 1}`),
      grid(
        chosen.images.map((image) => byImage.get(image)),
        memberCard,
        "small",
      ),
    ];
  }

  const tabs = [
    [base, "Members"],
    [`${base}/views`, counted(views.length, "view")],
    [`${base}/tree`, "Tree"],
  ];
  return [
    html(
      "div",
      { class: "hero" },
      html("button", { click: () => open(iconic), "aria-label": "The iconic image" }, thumbnail(iconic.image)),
      html(
        "div",
        {},
        html("h1", {}, objectTitle(summary)),
        note(`${counted(summary.size, "image")}. The iconic image is ${iconic.path}.`),
        note("To name it: ", html("code", {}, `lhmst name ${summary.id} "NAME"`)),
      ),
    ),
    html("nav", { "aria-label": "This object" }, links(tabs, tab ? `${base}/${tab}` : base)),
    ...content(),
  ];
}

// Draws the top of the tree below `top`, or below its roots. A link leads on from each branch that is cut short.
function treeTab(members, top, iconic, href, open) {
  const [width, height, column, row] = [80, 60, 124, 70];
  const children = new Map([[null, []], ...members.map((member) => [member.image, []])]);
  for (const member of members) children.get(member.parent).push(member);
  const roots = top ? [top] : children.get(null);
  const drawn = new Set(roots);
  for (const member of drawn) {
    if (drawn.size < TREE_NODES_AT_ONCE) children.get(member.image).forEach((child) => drawn.add(child));
  }

  const [nodes, lines] = [[], []];
  let [rows, right] = [0, 0];
  function place(member, x) {
    const all = children.get(member.image);
    const below = all.filter((child) => drawn.has(child));
    const heights = below.map((child) => place(child, x + column));
    const y = heights[0] ?? row * rows++;
    below.forEach((child, index) => {
      const [from, to, middle] = [y + height / 2, heights[index] + height / 2, x + (width + column) / 2];
      const d = `M${x + width} ${from}C${middle} ${from} ${middle} ${to} ${x + column} ${to}`;
      lines.push(
        svg("path", {
          d,
          class: !child.inliers && "weak",
          "stroke-width": child.inliers ? 1 + 4 * (1 - child.distance) : 1.5,
        }),
      );
    });
    const style = `left:${x}px;top:${y}px`;
    nodes.push(
      html(
        "button",
        { style, title: member.path, class: member === iconic && "iconic", click: () => open(member) },
        thumbnail(member.image),
      ),
    );
    if (below.length < all.length) {
      nodes.push(
        html(
          "a",
          { class: "badge", style: `left:${x + width + 4}px;top:${y + 20}px`, href: `${href}/${member.image}` },
          "more",
        ),
      );
    }
    right = Math.max(right, x + column + 20);
    return y;
  }
  roots.forEach((root) => place(root, 0));

  const canvas = svg("svg", { width: right, height: row * rows }, lines);
  return [
    note(
      "A thicker line is a larger overlap, and a dashed one is weaker evidence. Choose a photo to see its match. ",
      top && html("a", { href }, "Back to the root"),
    ),
    html(
      "div",
      { class: "scroll" },
      html("div", { class: "tree", style: `width:${right}px;height:${row * rows}px` }, canvas, nodes),
    ),
  ];
}

function showMember(member, parent) {
  const command = (text, line) => note(`${text} `, html("code", {}, `lhmst ${line}`));
  const evidence = member.inliers
    ? `An edge with ${counted(member.inliers, "inlier")} and ${Math.round(100 * (1 - member.distance))}% overlap. The matched region is outlined.`
    : `Joined by ${member.joined_by}, which is weaker evidence than an edge.`;
  const dialog = document.querySelector("dialog");
  dialog.replaceChildren(
    html(
      "div",
      {},
      html("form", { method: "dialog" }, html("button", {}, "Close")),
      html("div", { class: "pair" }, figure(member, member.region), parent && figure(parent, member.parent_region)),
      parent && [note(evidence), command("A wrong match?", `unlink ${member.image} ${parent.image}`)],
      command("To make it the iconic image:", `pin ${member.image}`),
    ),
  );
  dialog.showModal();
}

function figure({ image, path, url, width, height, files, taken_at }, region) {
  // The inner picture clips a region that runs over the photo's border.
  const photo = svg(
    "svg",
    { width, height },
    svg("image", { href: thumbnailUrl(image), width, height, preserveAspectRatio: "none" }),
    region && svg("polygon", { points: region.join(" ") }),
  );
  const facts = [`${width} × ${height}`, taken_at, files > 1 && `${files} identical files`].filter(Boolean).join(" · ");
  return html(
    "figure",
    {},
    svg("svg", { viewBox: `0 0 ${width} ${height}` }, photo),
    html("figcaption", {}, html("a", { href: originalUrl(path, url) }, path), note(facts)),
  );
}
