"""The built-in edge filter, which refuses matches on captions, logos, date stamps, frames and interface chrome."""

from lhmst_platform.plugins.base import EdgeFilter, Match

_PASTED_WARP = 0.012  # more refuses loosely matched overlays too, and some views from one spot
_PASTED_IN_PLACE = 0.8
_LEAST_AGREEING = 0.45  # of the attainable agreement: more refuses larger overlays, and fixed cameras in changing light


class OverlayFilter(EdgeFilter):
    """Refuses a pair that shares only something laid over both photos.

    An overlay's points differ by scale and shift alone, or keep their place in the frame. That is true of duplicates
    and of shots from a fixed camera too, but there the rest of the picture agrees as well.
    """

    name = "overlay"

    def refuse(self, match: Match) -> str | None:
        cues = match.cues
        is_pasted = cues.warp < _PASTED_WARP or cues.in_place > _PASTED_IN_PLACE
        if is_pasted and max(cues.overall, cues.agreement) < _LEAST_AGREEING * cues.attainable:
            return "the photos share an overlay, such as a watermark or a frame, and differ under it"
        return None
