"""The commands that report on a project as a whole."""

import typer

from lhmst_platform.cli.options import DEFAULT_PROJECT, Directory, Json, Labels, Wait, project_in
from lhmst_platform.cli.output import show, table
from lhmst_platform.cli.wording import describe_batch, describe_contents

app = typer.Typer()


@app.command()
def status(directory: Directory = DEFAULT_PROJECT, as_json: Json = False) -> None:
    """Show what the project holds, and whether a run is going on."""
    state = project_in(directory).status()
    lines = [f"Project: {state.directory}", *(f"Photos:  {root}" for root in state.roots or ["none yet"])]
    if batch := state.last_batch:
        lines.append(f"Batch {batch.number}, {batch.recorded_at.astimezone():%Y-%m-%d %H:%M}: {describe_batch(batch)}")
    lines.append(describe_contents(state.contents) if state.contents else "There are no results yet.")
    if state.held_by:
        lines.append(f"The project is held by {state.held_by}.")
    elif state.unfinished:
        lines.append("Some work is stored but not published. `lhmst sync` finishes it.")
    show(state, "\n".join(lines), as_json)


@app.command()
def evaluate(
    labels: Labels = None,
    directory: Directory = DEFAULT_PROJECT,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Show each clusterer's metrics, scored against labels if given."""
    evaluation = project_in(directory, wait=wait).evaluate(labels)
    show(evaluation, metrics_table(evaluation.metrics), as_json, evaluation.notices)


@app.command()
def plugins(directory: Directory = DEFAULT_PROJECT, as_json: Json = False) -> None:
    """List the installed plugins and their options."""
    listed = project_in(directory).plugins()
    lines = []
    for plugin in listed:
        mark = "*" if plugin.selected else " "
        lines += [f"{mark} {plugin.name} ({plugin.kind}, {plugin.package} {plugin.version})", f"    {plugin.summary}"]
        if plugin.options:
            lines.append("    Options: " + ", ".join(f"{name} = {value!r}" for name, value in plugin.options.items()))
    show(listed, "\n".join([*lines, "", "* selected by the settings"]), as_json)


def metrics_table(metrics: dict[str, dict[str, float]], title: str = "metric") -> str:
    names = dict.fromkeys(name for values in metrics.values() for name in values)
    rows = [[name, *(round(own[name], 4) if name in own else None for own in metrics.values())] for name in names]
    return table([title, *metrics], rows)
