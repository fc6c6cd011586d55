"""The margins of a photo, where captions, date stamps and frames lie."""

import numpy as np

_AT_SIDES = 0.07  # of the width
_AT_TOP_AND_BOTTOM = 0.125  # of the height


def is_interior(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """For places that are given from the centre, in shares of the width and of the height."""
    return (abs(across) < 0.5 - _AT_SIDES) & (abs(down) < 0.5 - _AT_TOP_AND_BOTTOM)
