"""How the workflows share the API server: a fan-out gives way to a workflow with little to do."""

import asyncio

# More calls at once would only queue in the API server, ahead of other workflows' calls.
CALLS_OF_WORKFLOW = 6
# About as long as a short step's own calls take.
_RIGHT_OF_WAY_SECONDS = 0.1
# So a fan-out still makes 60 calls a second beside any number of small workflows.
_GIVING_WAY_SECONDS = 0.1


class LastCaller:
    """Which workflow last had a call to make, and no queue of them."""

    def __init__(self) -> None:
        self._workflow = ""
        self._until = 0.0

    def favour(self, workflow: str) -> None:
        self._workflow = workflow
        self._until = asyncio.get_running_loop().time() + _RIGHT_OF_WAY_SECONDS

    def favours_another(self, workflow: str) -> bool:
        return workflow != self._workflow and asyncio.get_running_loop().time() < self._until


class Lane:
    """Enter it for each of one workflow's calls of one kind."""

    def __init__(self, last_caller: LastCaller, workflow: str) -> None:
        self._last_caller = last_caller
        self._workflow = workflow
        self._room = asyncio.Semaphore(CALLS_OF_WORKFLOW)
        last_caller.favour(workflow)  # Its first save is about to be made.

    async def __aenter__(self) -> None:
        has_queued = self._room.locked()
        await self._room.acquire()
        if not has_queued:
            self._last_caller.favour(self._workflow)
        elif self._last_caller.favours_another(self._workflow):
            try:
                await asyncio.sleep(_GIVING_WAY_SECONDS)
            except asyncio.CancelledError:
                self._room.release()
                raise

    async def __aexit__(self, *_: object) -> None:
        self._room.release()
