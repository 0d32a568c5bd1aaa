"""Every route, in the order that they are tried."""

from tiphys.server.http.routing import Route
from tiphys.server.routes import (
    archive,
    argo_events,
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
from tiphys.server.ui_api import argo_events as ui_argo_events
from tiphys.server.ui_api import compare as ui_compare
from tiphys.server.ui_api import editing as ui_editing
from tiphys.server.ui_api import files as ui_files
from tiphys.server.ui_api import gates as ui_gates
from tiphys.server.ui_api import history as ui_history
from tiphys.server.ui_api import inbox as ui_inbox
from tiphys.server.ui_api import locks as ui_locks
from tiphys.server.ui_api import logs as ui_logs
from tiphys.server.ui_api import next_runs as ui_next_runs
from tiphys.server.ui_api import routes as ui_routes
from tiphys.server.ui_api import workflow as ui_workflow

ROUTES: list[Route] = [
    *workflows.routes,
    *streams.routes,
    *stored.routes,
    *archive.routes,
    *artifacts.routes,
    *uploads.routes,
    *events.routes,
    *argo_events.routes,
    *sync.routes,
    *home_objects.routes,
    *info.routes,
    *login.routes,
    *ui_workflow.routes,
    *ui_compare.routes,
    *ui_gates.routes,
    *ui_history.routes,
    *ui_inbox.routes,
    *ui_editing.routes,
    *ui_locks.routes,
    *ui_logs.routes,
    *ui_next_runs.routes,
    *ui_argo_events.routes,
    *ui_routes.routes,
    *ui_files.routes,
]
