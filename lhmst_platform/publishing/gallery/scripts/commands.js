// The static gallery changes nothing, so it shows the command for each correction.

// A page that is opened from a file knows where its project is now, even if that was moved or copied.
function command(...words) {
  const folder = decodeURIComponent(new URL("..", location.href).pathname).replace(/(.)\/$/, "$1");
  const quoted = (word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const [action, ...rest] = words.map(String);
  const project = ["--project", location.protocol === "file:" ? folder : overview.project];
  const ordered =
    rest.some((word) => word.startsWith("-")) && action === "name"
      ? [...project, "--", ...rest]
      : [...rest, ...project];
  return html("code", {}, ["lhmst", action, ...ordered].map(quoted).join(" "));
}

function showCommands(steps) {
  question("Run this in a terminal", () => [
    steps.map(({ action, images, name }) => note(command(action, ...images, ...(name === undefined ? [] : [name])))),
    note("This page then shows the result. To correct with a click instead, run ", command("serve")),
  ]);
}
