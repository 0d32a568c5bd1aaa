"""A transport that gives set answers, for the faults that a real server will not make on demand."""

import asyncio
import json
from contextlib import asynccontextmanager

from tiphys.kube.client.transport import Response


class Script:
    """Each answer is an exception, or (status, chunk...), where a chunk may be an exception too."""

    def __init__(self, *answers):
        self.answers = list(answers)
        self.requests = []

    @asynccontextmanager
    async def open(self, request):
        self.requests.append(request)
        answer = self.answers.pop(0)
        if isinstance(answer, Exception):
            raise answer
        status, *chunks = answer
        yield Response(status, _give(chunks))

    async def close(self):
        pass


SILENCE = object()


async def _give(chunks):
    for chunk in chunks:
        if chunk is SILENCE:
            await asyncio.Event().wait()
        if isinstance(chunk, Exception):
            raise chunk
        yield chunk if isinstance(chunk, bytes) else json.dumps(chunk).encode() + b"\n"


def kubeconfig(path, address, user, name="lab"):
    content = {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": name}}],
        "clusters": [{"name": name, "cluster": {"server": address}}],
        "users": [{"name": name, "user": user}],
    }
    path.write_text(json.dumps(content))
    return str(path)
