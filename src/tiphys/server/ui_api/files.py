"""The web UI's page and its files. They hold no data, so they need no login."""

import asyncio
import html
import re
from pathlib import Path

from aiohttp import web

from tiphys.base.errors import NotFound
from tiphys.server.http.errors import Failure
from tiphys.server.http.routing import Call, Routes

routes = Routes()

BUILT = Path(__file__).parents[1] / "ui"  # See hatch_build.py.

# Trusted Types with no policy: the browser itself refuses to turn any string into HTML or script.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'self'; form-action 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_SECTIONS = (
    *("workflows", "archived-workflows", "login", "apidocs", "compare", "widgets"),
    *("event-flow", "event-sources", "sensors", "workflow-event-bindings"),
)
# Their page is the same, but that it asks at once for ui/src/pages/others.tsx too.
_OTHER_SECTIONS = (
    *("workflow-templates", "cluster-workflow-templates", "cron-workflows"),
    *("locks", "new", "userinfo", "inbox", "reports"),
    *("plugins", "help"),  # Argo's pages that we lack. A bookmark of one gets a page that says so.
)
# The host's own table of types may lack these, and `nosniff` makes a wrong one fatal.
_TYPES = {
    "js": "text/javascript; charset=utf-8",
    "css": "text/css; charset=utf-8",
    "svg": "image/svg+xml",
    "woff2": "font/woff2",
    "txt": "text/plain; charset=utf-8",
}
_ABSENT = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">
<title>Tiphys has no web UI here</title>
<h1>The web UI was not built</h1>
<p>The API and the command line work without it. When Tiphys was installed:</p>
<pre>{reason}</pre>
<p>Building it takes the npm registry. Install Tiphys again where that can be reached,
or install a wheel that was built there.</p>
</html>"""


async def page(call: Call) -> web.Response:
    return ui_page(call)


async def other_page(call: Call) -> web.Response:
    return ui_page(call, file="others.html")


def ui_page(call: Call, refusal: Failure | None = None, file: str = "index.html") -> web.Response:
    """With the refusal of a login, it opens as the login page and shows that."""
    try:
        text = (BUILT / file).read_text(encoding="utf-8")
    except FileNotFoundError:
        return _why_absent()
    base = f'<base href="{html.escape(call.settings.base_href)}"'
    if refusal:
        base = f'<meta name="refusal" content="{html.escape(refusal.message)}">{base}'
    return web.Response(
        status=refusal.code.http_status if refusal else 200,
        text=text.replace('<base href="/"', base),
        content_type="text/html",
        headers={"Content-Security-Policy": _POLICY},
    )


def _why_absent() -> web.Response:
    try:
        reason = (BUILT / "failure.txt").read_text(encoding="utf-8")
    except FileNotFoundError:
        reason = "No build was tried. In a checkout, run `python hatch_build.py`."
    text = _ABSENT.format(reason=html.escape(reason))
    return web.Response(status=503, text=text, content_type="text/html")


for _path in ("/", ""):
    routes.add("GET", _path, access="public")(page)
for _name in (*_SECTIONS, *_OTHER_SECTIONS):
    for _path in (f"/{_name}", f"/{_name}/{{rest*}}"):
        routes.add("GET", _path, access="public")(page if _name in _SECTIONS else other_page)


@routes.add("GET", "/assets/{name}", access="public")
async def asset(call: Call) -> web.Response:
    found = re.fullmatch(rf"\w[\w-]{{0,100}}\.({'|'.join(_TYPES)})", call.name, re.ASCII)
    if found is None or not (file := BUILT / "assets" / call.name).is_file():
        raise NotFound(f"the web UI has no file {call.name!r}")
    # All but the licences have a hash of their content in their names.
    caching = "no-cache" if found[1] == "txt" else "public, max-age=31536000, immutable"
    headers = {"Content-Type": _TYPES[found[1]], "Cache-Control": caching}
    if (packed := file.with_name(f"{file.name}.gz")).is_file():
        headers["Vary"] = "Accept-Encoding"
        if "gzip" in call.request.headers.get("Accept-Encoding", "").lower():
            file, headers["Content-Encoding"] = packed, "gzip"
    # A FileResponse needs a socket of its own, which a request over HTTP/2 does not have.
    return web.Response(body=await asyncio.to_thread(file.read_bytes), headers=headers)
