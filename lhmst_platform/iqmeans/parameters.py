"""scikit-learn's protocol for parameters, and the checks of those of `IQMeans`."""

import inspect
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from lhmst_platform.errors import InputError
from lhmst_platform.iqmeans.grid import ProductGrid


class Parameters:
    """What `clone`, `Pipeline` and `GridSearchCV` ask of a clusterer. The parameters are those of `__init__`."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **parameters: Any) -> Self:
        if unknown := sorted(parameters.keys() - self.get_params().keys()):
            raise InputError(f"Unknown parameter {unknown[0]!r}. The parameters are {', '.join(self.get_params())}.")
        vars(self).update(parameters)
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        shown = {
            name: "..." if isinstance(value, tuple | list | np.ndarray) else repr(value)
            for name, value in self.get_params().items()
        }
        changed = [f"{name}={text}" for name, text in shown.items() if text != repr(defaults[name].default)]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params())

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags  # only scikit-learn calls this

        return Tags(
            estimator_type="clusterer",
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(["float64", "float32"]),
        )


def _whole(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def _between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and low < float(value) < high


_RULES: dict[str, tuple[str, Any]] = {
    "n_clusters": ("a whole number from 1", lambda value: _whole(value, 1)),
    "init": (
        '"split", "k-means++", "random" or an array of centres',
        lambda value: (
            value in ("split", "k-means++", "random") if isinstance(value, str) else hasattr(value, "__len__")
        ),
    ),
    "n_init": ('"auto" or a whole number from 1', lambda value: _whole(value, 1) or value == "auto"),
    "algorithm": ('"auto", "grid" or "published"', lambda value: value in ("auto", "grid", "published")),
    "dynamic": ("True or False", lambda value: isinstance(value, bool | np.bool_)),
    "tau": ("between 0 and 1", lambda value: _between(value, 0, 1)),
    "gap": ("a positive number", lambda value: _between(value, 0, np.inf)),
    "max_share": ("above 0 and at most 1", lambda value: _between(value, 0, np.inf) and value <= 1),
    "tol": ("a number from 0", lambda value: _between(value, -np.inf, np.inf) and value >= 0),
    "max_iter": ("None or a whole number from 0", lambda value: value is None or _whole(value, 0)),
    "shortlist": ("a whole number from 2", lambda value: _whole(value, 2)),
    "memory_mb": ("a positive number", lambda value: _between(value, 0, np.inf)),
    "grid": ("None or a ProductGrid", lambda value: value is None or isinstance(value, ProductGrid)),
    "grid_side": ("None or a whole number from 1", lambda value: value is None or _whole(value, 1)),
    "n_jobs": ("None, -1 or a whole number from 1", lambda value: value is None or (_whole(value, -1) and value != 0)),
    "random_state": (
        "None, a whole number from 0 or a numpy generator",
        lambda value: isinstance(value, np.random.Generator | np.random.RandomState | None) or _whole(value, 0),
    ),
}


def check_parameters(parameters: dict[str, Any]) -> None:
    for name, (wanted, is_right) in _RULES.items():
        if not is_right(parameters[name]):
            raise InputError(f"{name} must be {wanted}, and is {parameters[name]!r}.")
