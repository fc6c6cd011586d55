"""What the arithmetic depends on. Results equal a rebuild's bit for bit only within one environment."""

import platform
from importlib.metadata import version

import numpy as np

from lhmst_platform.execution.run import Run

_ENTRY = "environment"
_PACKAGES = ["lhmst", "numba", "numpy", "opencv-python-headless", "pillow", "scipy"]


def current_environment() -> dict[str, str]:
    """Library versions, and the processor family with the vector instructions that pick the libraries' code paths."""
    instructions = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    return {name: version(name) for name in _PACKAGES} | {"processor": " ".join([platform.machine(), *instructions])}


def differences(expected: dict[str, str], found: dict[str, str]) -> str:
    changed = [name for name in found if found[name] != expected.get(name)]
    return ", ".join(f"{name} {found[name]} instead of {expected.get(name)}" for name in changed)


def record_environment(run: Run) -> None:
    """A new environment is reported once. It invalidates nothing, as an upgrade should not cost a rebuild."""
    recorded, current = run.store.info(_ENTRY), current_environment()
    if recorded and recorded != current:
        run.notices.append(
            f"The environment has changed: {differences(recorded, current)}. What is stored is kept, so results may "
            "differ slightly from those of a new project."
        )
    run.store.set_parts(_ENTRY, [], info=current)
