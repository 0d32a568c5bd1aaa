"""Every route, in the order that they are tried."""

from tiphys.server.routes import archive, artifacts, info, login, stored, streams, workflows
from tiphys.server.routing import Route

ROUTES: list[Route] = [
    *workflows.routes,
    *streams.routes,
    *stored.routes,
    *archive.routes,
    *artifacts.routes,
    *info.routes,
    *login.routes,
]
