"""The [collection] table."""

from pydantic import Field

from lhmst_platform.settings.section import Section


class CollectionSettings(Section):
    """Which files are read."""

    exclude: list[str] = Field(
        [], description='Files and folders to ignore, as patterns for a name or a path: ["*.xmp", "2019/rejects"].'
    )
    max_removed_share: float = Field(
        0.8, ge=0, le=1, description="A sync that would remove more of the images needs --allow-mass-removal."
    )
    settle_seconds: float = Field(
        10.0, ge=0, description="Dagster's sensor waits until no new file has been written for this long."
    )
