"""Grey levels as they are compared, whatever the exposure or the haze."""

import cv2
import numpy as np

_OUTLIERS = 0.005  # of the pixels, at each end of the range: more ignores glints, and flattens small bright things
_LEAST_RANGE = 16  # grey levels: a narrower range is stretched no further, as it is mostly noise
_BLACK = 8  # keeps the square root from lifting the darkest noise


def even_tones(grey: np.ndarray) -> np.ndarray:
    """float32, from uint8. The range in use is stretched, and a square root then lifts the shadows."""
    counts = cv2.calcHist([grey], [0], None, [256], [0, 256]).cumsum()
    low, high = np.searchsorted(counts, [counts[-1] * _OUTLIERS, counts[-1] * (1 - _OUTLIERS)]).tolist()
    stretched = (np.arange(256, dtype=np.float32) - low) * (255 / max(high - low, _LEAST_RANGE))
    return cv2.LUT(grey, 20 * np.sqrt(np.maximum(stretched + _BLACK, 1)))
