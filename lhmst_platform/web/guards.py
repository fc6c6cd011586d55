"""Keeps other web sites out. Listening on 127.0.0.1 does not, as any page in the user's browser can send to it."""

import base64
import hashlib

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any other name could be a site's own, pointed at this machine (DNS rebinding).
LOCAL_HOSTS = ["127.0.0.1", "localhost"]


class SameOriginOnly:
    """Refuses what another origin sends, and tells the browser to run `script` alone and to share no answer."""

    def __init__(self, app: ASGIApp, script: str) -> None:
        self._app = app
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        self._headers = {
            "Content-Security-Policy": (
                f"default-src 'self'; script-src 'self' 'sha256-{digest}'; style-src 'unsafe-inline'; "
                "img-src 'self' blob: data:; frame-ancestors 'none'"
            ),
            "Cross-Origin-Resource-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        refusal = PlainTextResponse("lhmst answers only its own pages.", status_code=403)
        await (self._app if _is_own(scope) else refusal)(scope, receive, send_with_headers)


def _is_own(scope: Scope) -> bool:
    """Scripts and pictures are fetched with no Origin, so Sec-Fetch-Site counts too. A link to the page is welcome."""
    headers = Headers(scope=scope)
    own_origin = f"http://{headers.get('host')}"
    follows_link = (scope["method"], scope["path"], headers.get("sec-fetch-dest")) == ("GET", "/", "document")
    from_own_page = headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    return headers.get("origin", own_origin) == own_origin and (from_own_page or follows_link)
