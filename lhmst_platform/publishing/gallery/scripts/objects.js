// The list of objects, and an object's page: its members, its views and its tree.

const TREE_NODES_AT_ONCE = 150;

const objectCard = (object) => ({
  image: object.iconic,
  others: object.others ?? [],
  title: nameField(object),
  caption: counted(object.size, "photo"),
  badge: overview.last_batch > 1 && object.event,
  href: objectHref(object.id),
  choice: objectChoice(object),
});

PAGES.objects = ([filter]) => {
  const every = everyObject();
  if (!every.length) return heading("No objects yet", "An object needs two photos that match, or a photo with a name.");
  const [named, unnamed] = [every.filter(({ name }) => name), every.filter(({ name }) => !name)];
  const grouped =
    overview.grouped + [...objects.values()].reduce((sum, { size = 0 }) => sum + size, 0) - overview.memberships;
  return [
    heading(
      counted(every.length, "object"),
      `${number(grouped)} of ${counted(overview.images, "photo")} show one of them. Updated ${localTime(state.latest.published_at)}.`,
    ),
    tabs([
      ["#objects", "All"],
      ["#objects/named", `Named (${number(named.length)})`],
      ["#objects/unnamed", `Unnamed (${number(unnamed.length)})`],
    ]),
    grid(filter === "named" ? named : filter === "unnamed" ? unnamed : every, objectCard),
  ];
};

PAGES.object = async ([reference, tab, focus], parameters) => {
  const id = reference?.startsWith(provisionalId("")) ? reference : Number(reference);
  const object = objectOf(id);
  if (object?.id !== id) return formerObjectPage(id, parameters.get("photo"));
  const { members, views } = await membersOf(id);
  const byImage = new Map(members.map((member) => [member.image, member]));
  const iconic = byImage.get(object.iconic) ?? members[0];
  const base = objectHref(id);
  const memberCard = (member) => ({
    image: member.image,
    title: fileName(member.path),
    tooltip: member.path,
    caption: linkCaption(member.kind ? member : (linkOf(member, members) ?? { kind: "correction" })),
    badge:
      member === iconic
        ? "iconic"
        : isDoubtful(member)
          ? "doubtful"
          : member.batch > 1 && member.batch === overview.last_batch && "new",
    href: hrefWith({ photo: member.image }),
    choice: photoChoice(member, id),
  });
  const viewCard = (view) => ({
    image: view.iconic,
    title: `View ${views.indexOf(view) + 1}`,
    caption: counted(view.images.length, "photo"),
    href: `${base}/views/${view.iconic}`,
  });

  function content() {
    if (tab === "tree") return treeTab(members, byImage.get(focus), iconic, `${base}/tree`);
    if (tab === "doubtful") return grid(members.toSorted(byDoubt), memberCard, "small");
    if (tab !== "views")
      return grid(present([iconic, members.filter((member) => member !== iconic)]), memberCard, "small");
    const chosen = views.find((view) => view.iconic === focus);
    if (chosen) {
      const inView = present(chosen.images.map((image) => byImage.get(image)));
      return [html("h2", {}, `View ${views.indexOf(chosen) + 1}`), grid(inView, memberCard, "small")];
    }
    return views.length
      ? [
          note("A view is a popular viewpoint: photos that cover much the same part of the object."),
          grid(views, viewCard),
        ]
      : note("No viewpoint is popular enough to be a view.");
  }

  const choice = objectChoice(object);
  const actions = actionsFor([choice]).filter(({ key }) => key !== "n" || !isServed);
  const cover = {
    class: "cover",
    href: hrefWith({ photo: object.iconic }),
    "aria-label": "The iconic image",
    "data-key": "hero",
  };
  const hero = html(
    "div",
    { class: "hero" },
    html("a", cover, thumbnail(object.iconic)),
    html(
      "div",
      {},
      html("h1", {}, nameField(object)),
      note(`${counted(object.size, "photo")}. The iconic image, which stands for them, is ${object.path}.`),
      html("div", { class: "controls" }, actions.map(button)),
    ),
  );
  hero.choice = choice;
  const pages = [
    [base, "Photos"],
    [`${base}/doubtful`, "Weakest first"],
    [`${base}/views`, counted(views.length, "view")],
    [`${base}/tree`, "Tree"],
  ];
  return [hero, html("nav", { "aria-label": "This object" }, links(pages, tab ? `${base}/${tab}` : base)), content()];
};

const isDoubtful = ({ confidence }) => confidence != null && confidence < overview.doubtful_below;
const strength = ({ kind, inliers }) => (!kind || kind === "correction" ? Infinity : (inliers ?? 0));
const byDoubt = (a, b) => (a.confidence ?? 1) - (b.confidence ?? 1) || strength(a) - strength(b);

// An old link leads on to the object that holds those photos now.
async function formerObjectPage(id, photo) {
  const onTo = (home, message) => new Redirect(hrefWith({ photo }, `object/${home}`), message);
  if (objectOf(id)) return onTo(objectOf(id).id);
  if (isProvisional(id)) {
    const image = imageBehind(id);
    const home = homeOf(image, await publishedHome(image));
    return home ? onTo(home) : new Redirect("#objects");
  }
  const former = new Map((await load("former")).map((object) => [object.id, object]));
  const gone = former.get(id);
  let last = gone;
  while (former.has(last?.into)) last = former.get(last.into);
  const heir = objectOf(last?.into) ?? objectOf(last?.home);
  if (heir)
    return onTo(
      heir.id,
      one("#message").firstChild ? null : `${objectTitle(gone)} is now part of ${objectTitle(heir)}.`,
    );
  return [
    gone || objects.has(id)
      ? heading(`${objectTitle(gone ?? { id })} is gone`, "Its photos were removed or detached, or no longer match.")
      : heading("No such object"),
    note(link("#objects", "All objects")),
  ];
}

// Draws the top of the tree below `top`, or below its roots. A link leads on from each branch that is cut short.
function treeTab(members, top, iconic, href) {
  const [width, height, column, row] = [80, 60, 124, 70];
  const children = new Map(members.map((member) => [member.image, []]));
  for (const member of members) children.get(member.parent)?.push(member);
  const roots = top ? [top] : members.filter(({ parent }) => !children.has(parent));
  const shown = new Set(roots);
  for (const member of shown) {
    if (shown.size < TREE_NODES_AT_ONCE) children.get(member.image).forEach((child) => shown.add(child));
  }

  const [nodes, lines] = [[], []];
  let [rows, right] = [0, 0];
  function place(member, x) {
    const below = children.get(member.image).filter((child) => shown.has(child));
    const heights = below.map((child) => place(child, x + column));
    const y = heights[0] ?? row * rows++;
    below.forEach((child, index) => {
      const [from, to, middle] = [y + height / 2, heights[index] + height / 2, x + (width + column) / 2];
      const d = `M${x + width} ${from}C${middle} ${from} ${middle} ${to} ${x + column} ${to}`;
      const isStrong = child.kind === "edge";
      lines.push(
        svg("path", { d, class: !isStrong && "weak", "stroke-width": isStrong ? 1 + 4 * (1 - child.distance) : 1.5 }),
      );
    });
    const opens = { href: hrefWith({ photo: member.image }), title: member.path, "data-key": member.image };
    nodes.push(
      html(
        "a",
        { ...opens, style: `left:${x}px;top:${y}px`, class: member === iconic && "iconic" },
        thumbnail(member.image),
      ),
    );
    if (below.length < children.get(member.image).length) {
      const style = `left:${x + width + 4}px;top:${y + 20}px`;
      nodes.push(html("a", { class: "badge", style, href: `${href}/${member.image}` }, "more"));
    }
    right = Math.max(right, x + column + 20);
    return y;
  }
  roots.forEach((root) => place(root, 0));

  const canvas = svg("svg", { width: right, height: row * rows }, lines);
  return [
    note(
      "Each photo hangs from the one that brought it into the object. A thicker line is a larger overlap, and a dashed one is short of a strong match. ",
      top && link(href, "Back to the start"),
    ),
    html(
      "div",
      { class: "scroll" },
      html("div", { class: "tree", style: `width:${right}px;height:${row * rows}px` }, canvas, nodes),
    ),
  ];
}
