// Starting up, and watching for new results.

const IDLE_MILLISECONDS = isServed ? 1000 : 3000;
const BUSY_MILLISECONDS = 200;

async function keepCurrent() {
  try {
    if (!document.hidden && (await update())) await redraw();
    if (!unsaved) drawProgress();
  } catch (error) {
    if (!(error instanceof Missing)) fill(one("#progress"), html("span", {}, error.message));
  }
  const wasAt = performance.now();
  const isDue = () => state.previews.length || performance.now() - wasAt > IDLE_MILLISECONDS;
  const wait = () => setTimeout(() => (isDue() ? keepCurrent() : wait()), BUSY_MILLISECONDS);
  wait();
}

function start() {
  history.scrollRestoration = "manual";
  const listeners = {
    popstate: () => show(),
    beforeunload: () => history.replaceState({ ...history.state, question: false, place: currentPlace() }, ""),
    keydown: onKey,
    pointerdown: () => (isPointerDown = true),
    pointerup: () => setTimeout(() => (isPointerDown = false)),
    pointercancel: () => (isPointerDown = false),
    contextmenu: () => (isPointerDown = false),
  };
  const takingFiles = {
    dragover: (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
    drop: (event) =>
      event.dataTransfer.files.length && (event.preventDefault(), searchWithFile(event.dataTransfer.files[0])),
    paste: (event) => searchWithFile(event.clipboardData.files[0]),
  };
  for (const [name, listener] of Object.entries({ ...listeners, ...(isServed && takingFiles) }))
    addEventListener(name, listener);
  one("#search").addEventListener("input", searchAsTyped);
  one("#help").addEventListener("click", showHelp);
  for (const [dialog, close] of [
    [one("#viewer"), closeViewer],
    [one("#question"), () => history.back()],
  ]) {
    dialog.addEventListener("cancel", (event) => (event.preventDefault(), close()));
    dialog.addEventListener("pointerdown", ({ target }) => target === dialog && close());
    dialog.addEventListener(
      "keydown",
      (event) => event.key === "Escape" && (event.preventDefault(), event.stopPropagation(), close()),
    );
  }
  show().then(keepCurrent);
}

start();
