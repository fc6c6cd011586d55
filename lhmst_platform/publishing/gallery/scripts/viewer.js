// One photo at a large size, with why it is where it is.

let viewed = null; // {image, actions, neighbours}

// The cards of the page that open the viewer, in their order.
const viewerLinks = () => all(`main a[href^="#${CSS.escape(address().path)}?"][href*="photo="]:not(.hero a)`);
const imageIn = (node) => new URLSearchParams(node.hash.split("?")[1]).get("photo");

function closeViewer() {
  if (history.state.isAbovePage) history.back();
  else replaceAddress(hrefWith({ photo: null }));
}

// Draws more of a long list, until it holds the photo's card and the next. Only an object's list is searched to its end.
function cardLinkOf(image) {
  const drawnLink = () => viewerLinks().findLast((node) => imageIn(node) === image);
  for (const list of all("main .grid")) {
    if (list.lastElementChild?.choice?.image === image) list.extend(list.childElementCount + ITEMS_AT_ONCE);
    else if (one(".hero") && !drawnLink())
      list.extend(list.choices().findIndex((choice) => choice?.image === image) + 2);
  }
  return drawnLink();
}

async function showViewer(image, isStillWanted) {
  const dialog = one("#viewer");
  if (!image || !overview) {
    const last = viewed && cardLinkOf(viewed.image);
    viewed = null;
    dialog.close();
    document.body.append(one("footer"));
    return last?.focus();
  }
  const [page, id] = address().path.split("/");
  const details = await detailsOf(image, page === "object" ? Number(id) : null);
  if (!isStillWanted()) return;
  if (!details) {
    say("That photo is no longer in the collection.");
    return replaceAddress(hrefWith({ photo: null }));
  }

  const { photo } = details;
  const home = homeOf(image, photo.object);
  const own = cardLinkOf(image);
  const order = [...new Set(viewerLinks().map(imageIn))];
  // A photo that was just detached has left the list, and the way on from it stays what it was.
  const neighbours = own
    ? [-1, 1].map((step) => order[order.indexOf(image) + step])
    : viewed?.image === image
      ? viewed.neighbours
      : [];
  const step = (label, key, other) => ({
    label,
    key,
    other,
    run: () => other && replaceAddress(hrefWith({ photo: other })),
  });
  const steps = [step("Previous", "arrowleft", neighbours[0]), step("Next", "arrowright", neighbours[1])];
  const actions = present([
    actionsFor([photoChoice(photo, home)]),
    isServed && { label: "Search with it", key: "f", run: () => go(hrefWith({ image }, "find")) },
  ]);
  const arrow = ({ label, run, other }, sign) =>
    html("button", { class: "button", click: run, disabled: !other, "aria-label": label, "data-key": label }, sign);
  const bar = html(
    "div",
    { class: "bar" },
    html("h2", {}, fileName(photo.path)),
    html(
      "div",
      { class: "controls" },
      arrow(steps[0], "←"),
      arrow(steps[1], "→"),
      button({ label: "Close", run: closeViewer }),
    ),
  );
  const explanation =
    home !== objectOf(photo.object)?.id && (home || photo.object) ? justMoved : home ? whyMember : whyAlone;
  const focus = dialog.contains(document.activeElement) && document.activeElement.dataset.key;
  const content = dialog.firstElementChild ?? dialog.appendChild(html("div"));
  swapIn(content, [
    bar,
    explanation(details, home, html("div", { class: "controls" }, actions.map(button))),
    related(photo),
  ]);
  viewed = { image, actions: [...actions, ...steps], neighbours };
  dialog.append(one("footer")); // what lies outside a modal dialog cannot be clicked
  if (!dialog.open) dialog.showModal();
  if (!one("#question").open) (byKey(focus, content) ?? dialog).focus({ preventScroll: true });
  if (!dialog.contains(document.activeElement) && !one("#question").open) dialog.focus();
}

function figure(photo, region, ...more) {
  const facts = present([
    `${photo.width} × ${photo.height}`,
    photo.taken_at,
    photo.files > 1 && `${photo.files} identical files`,
  ]);
  const frame = framed(photo, region, largerUrl(photo));
  if (isServed)
    allowBoxes(frame, photo, (box) => go(hrefWith({ image: photo.image, box }, "find")), { byTouch: false });
  const original = originalUrl(photo);
  return html(
    "figure",
    {},
    html("div", { class: "stage" }, frame),
    html(
      "figcaption",
      {},
      more,
      note(
        photo.path,
        ` · ${facts.join(" · ")}`,
        original && [" · ", html("a", { href: original, target: "_blank" }, "Original")],
        !original && " · lhmst serve opens the original",
      ),
    ),
  );
}

const pair = (...figures) => html("div", { class: "pair" }, figures);
const photoHref = (image, home) => hrefWith({ photo: image }, home ? `object/${home}` : "photos/alone");

const justMoved = ({ photo }, home, actions) => [
  pair(figure(photo)),
  note("By your correction it is now in ", objectLink(home), "."),
  actions,
];

// The root of a tree has no link of its own, so the strongest link to it stands in.
function linkOf(member, members) {
  if (member.parent) return { ...member, other: member.parent };
  const [child] = members.filter(({ parent }) => parent === member.image).sort((a, b) => b.inliers - a.inliers);
  return child && { ...child, other: child.image, region: child.other_region, other_region: child.region };
}

function whyMember({ photo, members }, home, actions) {
  const joint = linkOf(photo, members);
  const other = joint && members.find(({ image }) => image === joint.other);
  const sure = photo.confidence != null && ` The chance that it belongs here is about ${percent(photo.confidence)}.`;
  return [
    pair(figure(photo, joint?.region), other && figure(other, joint.other_region)),
    other
      ? note(
          "It is in ",
          objectLink(home),
          " because of ",
          link(photoHref(other.image, home), fileName(other.path)),
          ". ",
          linkWords(joint),
          sure,
        )
      : note("It is in ", objectLink(home), ", where no other photo is linked to it."),
    actions,
    boxHint(),
  ];
}

const boxHint = () =>
  isServed && html("p", { class: "hint" }, "Drag a box over a detail to see where else it appears.");

function whyAlone({ photo }, home, actions) {
  function candidate(other) {
    const itsHome = homeOf(other.image, other.object);
    const join = () => merge([photoChoice(photo, null), photoChoice(other, itsHome)]);
    return html(
      "div",
      { class: "candidate" },
      other.region && html("div", { class: "stage" }, framed(photo, other.region)),
      html(
        "a",
        { class: "stage", href: photoHref(other.image, itsHome), "aria-label": other.path },
        framed(other, other.other_region),
      ),
      html(
        "div",
        {},
        html("b", {}, itsHome ? objectLink(itsHome) : fileName(other.path)),
        note(other.kind ? linkWords(other) : sentence(other.evidence)),
        button({ label: "Same object", run: join }),
      ),
    );
  }
  const reason = note(html("b", {}, "In no object. "), photo.reason);
  const nearest = photo.candidates && [html("h2", {}, "Nearest candidates"), photo.candidates.map(candidate)];
  return html(
    "div",
    { class: "alone" },
    html("div", {}, pair(figure(photo)), boxHint()),
    html("div", {}, reason, actions, nearest),
  );
}

function related(photo) {
  return (photo.related ?? []).map(({ image, object, relation }) => {
    const home = homeOf(image, object);
    return note(
      `${RELATIONS[relation]} `,
      link(photoHref(image, home), home ? placeOf(home) : "a photo in no object"),
      ".",
    );
  });
}

// Lets people drag a box over a frame. `found` gets it as "left,top,right,bottom", in the photo's own pixels.
function allowBoxes(frame, { width, height }, found, { byTouch }) {
  const outline = svg("polygon", { class: "box" });
  const within = (share) => Math.min(1, Math.max(0, share));
  let start;
  function boxTo(end) {
    const bounds = frame.getBoundingClientRect();
    const xs = [start, end].map(({ clientX }) => Math.round(width * within((clientX - bounds.left) / bounds.width)));
    const ys = [start, end].map(({ clientY }) => Math.round(height * within((clientY - bounds.top) / bounds.height)));
    return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
  }
  function cancel() {
    start = null;
    outline.removeAttribute("points");
  }
  one("svg", frame).append(outline);
  frame.classList.add("boxes", ...(byTouch ? ["by-touch"] : []));
  filled(
    frame,
    {
      pointerdown(event) {
        if (event.button || (event.pointerType === "touch" && !byTouch)) return;
        start = event;
        frame.setPointerCapture(event.pointerId);
      },
      pointermove: (event) => start && outline.setAttribute("points", cornersOf(boxTo(event)).join(" ")),
      pointercancel: cancel,
      pointerup(event) {
        const isDrag =
          start && Math.abs(event.clientX - start.clientX) > 8 && Math.abs(event.clientY - start.clientY) > 8;
        if (isDrag) found(boxTo(event).join());
        cancel();
      },
    },
    [],
  );
}

const cornersOf = ([left, top, right, bottom]) => [left, top, right, top, right, bottom, left, bottom];
