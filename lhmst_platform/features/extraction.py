"""From one file to its features, as they are stored."""

from typing import Any, NamedTuple

from lhmst_platform.collection.isolated_decoding import decode, read
from lhmst_platform.settings.schema import FeatureSettings
from lhmst_platform.vision.decoder_protocol import Decoded, Metadata
from lhmst_platform.vision.features import Features
from lhmst_platform.vision.local_features import extract_features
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
        return extract_features(image, self.vocabulary, self.settings.max_features)

    def _extracted(self, image: Decoded) -> Extracted:
        facts = {name: getattr(image, name) for name in ("width", "height", *Metadata._fields)}
        return Extracted(facts, image.thumbnail, self.features(image))
