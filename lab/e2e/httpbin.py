"""Stands in for the routes of httpbin that the suite calls. It takes the port as its argument."""

import base64
import sys

from aiohttp import BasicAuth, web

routes = web.RouteTableDef()


@routes.get("/get")
@routes.put("/put")
async def echo(request: web.Request) -> web.Response:
    data = (await request.read()).decode(errors="replace")
    return web.json_response(
        {"url": str(request.url), "headers": {**request.headers}, "data": data}
    )


@routes.route("*", "/status/{code}")
async def status(request: web.Request) -> web.Response:
    return web.Response(status=int(request.match_info["code"]))


@routes.route("*", "/base64/{text}")
async def decode(request: web.Request) -> web.Response:
    return web.Response(text=base64.b64decode(request.match_info["text"]).decode())


@routes.route("*", "/basic-auth/{login}/{password}")
async def basic_auth(request: web.Request) -> web.Response:
    known = request.headers.get("Authorization") == BasicAuth(**request.match_info).encode()
    return web.json_response({"authorized": known}, status=200 if known else 401)


@routes.route("*", "/bearer")
async def bearer(request: web.Request) -> web.Response:
    known = request.headers.get("Authorization", "").startswith("Bearer ")
    return web.json_response({"authenticated": known}, status=200 if known else 401)


if __name__ == "__main__":
    application = web.Application()
    application.add_routes(routes)
    web.run_app(application, port=int(sys.argv[1]))
