"""Pointing the controllers of a namespace at a database."""

import json

from tests.support.lab.cluster import config_map


def use_database(namespace, site):
    """Offload to it and archive in it, with its present password."""
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "database"}}
    persistence = site.settings | {"nodeStatusOffLoad": True, "archive": True}
    namespace.apply(
        secret | {"stringData": site.secret},
        config_map("workflow-controller-configmap", persistence=json.dumps(persistence)),
    )
