"""The [features] table."""

from pydantic import Field

from lhmst_platform.settings.section import Section


class FeatureSettings(Section):
    """How an image is described. Changing any key but `max_megapixels` reads every photo again."""

    max_megapixels: int = Field(1000, ge=1, description="A larger image is skipped without being decoded.")
    vocabulary: str = Field(
        "builtin", description='"builtin", or the name that `lhmst vocabulary train` printed for one of your own.'
    )
