"""What the http steps call: PORT. It answers at once."""

import sys

from aiohttp import web


async def answer(_: web.Request) -> web.Response:
    return web.json_response({})  # A loop gathers its results as JSON.


if __name__ == "__main__":
    application = web.Application()
    application.router.add_get("/", answer)
    web.run_app(application, port=int(sys.argv[1]), access_log=None, print=None)
