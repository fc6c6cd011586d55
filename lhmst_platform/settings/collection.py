"""The [collection] table."""

from lhmst_platform.settings.section import Section


class CollectionSettings(Section):
    """Which files are read."""
