"""Choosing the backend that the options name."""

from contextlib import AbstractAsyncContextManager

from tiphys.service.backend import Backend
from tiphys.service.options import Options


def open_backend(options: Options) -> AbstractAsyncContextManager[Backend]:
    if options.server:
        from tiphys.client.backend import open_remote_backend

        return open_remote_backend(options)
    if options.kube:
        from tiphys.app.cluster import open_kube_backend

        return open_kube_backend(options)
    from tiphys.app.local.machine import open_machine

    return open_machine(options)
