"""Every route, in the order that they are tried."""

from tiphys.server import ui_editing, ui_files, ui_gates, ui_routes, ui_workflow
from tiphys.server.routes import (
    archive,
    artifacts,
    events,
    home_objects,
    info,
    login,
    stored,
    streams,
    sync,
    uploads,
    workflows,
)
from tiphys.server.routing import Route

ROUTES: list[Route] = [
    *workflows.routes,
    *streams.routes,
    *stored.routes,
    *archive.routes,
    *artifacts.routes,
    *uploads.routes,
    *events.routes,
    *sync.routes,
    *home_objects.routes,
    *info.routes,
    *login.routes,
    *ui_workflow.routes,
    *ui_gates.routes,
    *ui_editing.routes,
    *ui_routes.routes,
    *ui_files.routes,
]
