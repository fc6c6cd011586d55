"""The [trees] table."""

from pydantic import Field

from lhmst_platform.settings.section import Section


class TreeSettings(Section):
    """How spanning trees are grown."""

    strategy: str = Field("lh_mst", description="A spanning-tree strategy that `lhmst plugins` lists.")
