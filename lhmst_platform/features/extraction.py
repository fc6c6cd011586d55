"""From one file to its features, as they are stored."""

from typing import Any, NamedTuple

import numpy as np

from lhmst_platform.features.isolated_decoding import decode, read
from lhmst_platform.settings.schema import FeatureSettings
from lhmst_platform.vision.decoder_protocol import Decoded
from lhmst_platform.vision.features import Features
from lhmst_platform.vision.local_features import root_sift
from lhmst_platform.vision.vocabulary import Vocabulary

DECODED_SIDE = 1024


class Extracted(NamedTuple):
    facts: dict[str, Any]
    thumbnail: bytes
    features: Features


class Extractor(NamedTuple):
    settings: FeatureSettings
    vocabulary: Vocabulary

    def extract(self, root: str, raw_path: bytes, image_id: int, all_in_helper: bool) -> Extracted:
        if all_in_helper:
            return read(root, raw_path, image_id, DECODED_SIDE, self.settings.max_megapixels, then=self._extracted)
        return self._extracted(self.decode(root, raw_path, image_id))

    def decode(self, root: str, raw_path: bytes, image_id: int | None) -> Decoded:
        return decode(root, raw_path, image_id, DECODED_SIDE, self.settings.max_megapixels)

    def features(self, image: Decoded) -> Features:
        keypoints, descriptors, kinds = root_sift(image.pixels, self.settings.max_features, image.visible)
        words, stored = self.vocabulary.encode(descriptors, kinds)
        order = np.argsort(words, kind="stable")
        x, y, size, angle = keypoints[order].T
        zoom_y, zoom_x = image.height / image.pixels.shape[0], image.width / image.pixels.shape[1]
        return Features(
            offsets=np.array([0, len(order)]),
            x=(x + 0.5) * zoom_x - 0.5,
            y=(y + 0.5) * zoom_y - 0.5,
            size=(size * zoom_x).astype(np.float16),
            angle=angle.astype(np.float16),
            word=words[order],
            descriptor=stored[order],
        )

    def _extracted(self, image: Decoded) -> Extracted:
        facts = {name: getattr(image, name) for name in ("width", "height", "taken_at", "latitude", "longitude")}
        return Extracted(facts, image.thumbnail, self.features(image))
