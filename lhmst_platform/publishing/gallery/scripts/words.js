// How numbers, objects and evidence are put into plain words.

const number = (count) => count.toLocaleString("en");
const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;
const percent = (share) => `${Math.min(99, Math.round(100 * share))}%`;
const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}${text.endsWith(".") ? "" : "."}`;
const localTime = (milliseconds) =>
  new Date(milliseconds).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(count, 1)) / 3));
  return `${Number((count / 1000 ** power).toPrecision(3))} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}

const objectTitle = ({ id, name }) => name ?? (isProvisional(id) ? "New object" : `Object ${id}`);
const objectHref = (id) => `#object/${id}`;
const objectLink = (id) => (objectOf(id) ? link(objectHref(id), objectTitle(objectOf(id))) : "no object");
const placeOf = (id) => (objectOf(id) ? objectTitle(objectOf(id)) : "in no object");

// By `joined_by`: the term, and what it means.
const LINK_KINDS = {
  edge: ["Strong match", "Enough points line up to show the same surface in both photos."],
  geometry: ["Weak match", "A few points line up: too few to be sure from this pair alone."],
  embedding: ["Look-alike", "No points line up, but the two photos look alike as a whole."],
  correction: ["Merged by you", "A correction says that the two photos show one object."],
};
const linkKind = (kind) => LINK_KINDS[kind] ?? [`Linked by ${kind}`, "The clusterer gave this reason."];

function linkCaption({ kind, inliers }) {
  return kind === "edge" && inliers ? counted(inliers, "matching point") : linkKind(kind)[0].toLowerCase();
}

function linkWords({ kind, inliers, distance, region }) {
  const [term, meaning] = linkKind(kind);
  const points = inliers && `${counted(inliers, "point lines", "points line")} up`;
  const cover = distance != null && `, over at least ${percent(1 - distance)} of each photo`;
  const facts = {
    edge: points && `${points}${cover || ""}.`,
    geometry: points && `Only ${points}: too few to be sure from this pair alone.`,
  };
  return [html("b", {}, `${term}. `), facts[kind] || meaning, region && " The outline shows where."];
}

const RELATIONS = {
  "second object": "It also shows",
  "shared background": "It shares only its background with",
};

// Without case or accents, so that "cafe" finds "Café" in either Unicode form.
const UNACCENTED = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ı: "i", ς: "σ", "’": "'" };
function folded(text) {
  if (/^[ -~]*$/.test(text)) return text.toLowerCase();
  const bare = text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return bare.toLowerCase().replace(/[^ -~]/g, (letter) => UNACCENTED[letter] ?? letter);
}

// Whether a text holds every word of the query.
function matcher(query) {
  const words = folded(query.replaceAll("\\", "/")).split(/\s+/);
  return (text) => {
    const plain = folded(text).replaceAll("\\", "/");
    return words.every((word) => plain.includes(word));
  };
}
