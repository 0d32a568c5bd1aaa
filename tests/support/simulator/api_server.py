"""The API server's HTTP face: routes, lists in pages, and watches with a history."""

from collections import defaultdict
from functools import cache

import msgspec

from tests.support.simulator.objects import Objects, Refusal
from tiphys.spec.selectors import parse_selector

_selector = cache(parse_selector)


@cache
def route(path):
    """The plural, the namespace or None, and the name or None."""
    parts = path.split("/")[3 if path.startswith("/api/") else 4 :]
    if parts[0] == "namespaces" and len(parts) > 2:
        return parts[2], parts[1], (parts[3:] or [None])[0]
    return parts[0], None, (parts[1:] or [None])[0]


def _shown(request, found):
    is_partial = "PartialObjectMetadata" in request.headers.get("Accept", "")
    return {"metadata": found["metadata"]} if is_partial else found


def _matches(request, found):
    if found is None or route(request.path)[1] not in (None, found["metadata"]["namespace"]):
        return False
    for term in filter(None, request.query.get("fieldSelector", "").split(",")):
        path, _, wanted = term.partition("=")
        value = found
        for field in path.rstrip("!").split("."):
            value = (value or {}).get(field)
        if (value == wanted) == path.endswith("!"):
            return False
    selector = request.query.get("labelSelector")
    return not selector or _selector(selector).matches(found["metadata"].get("labels", {}))


class ApiServer:
    def __init__(self):
        self.objects = Objects()
        self._history = defaultdict(list)
        self.changes_behind = lambda: 0  # For a list at any version.
        self._oldest = 0
        self._snapshots = {}
        self._watches = defaultdict(dict)
        watched = ("workflows", "pods", "configmaps", "cronworkflows", "events")
        for plural in (*watched, "sensors", "eventsources"):
            self.objects.observers[plural].append(lambda *change, p=plural: self._tell(p, *change))

    def forget_history(self):
        """As compaction does: older versions and all page tokens now give 410."""
        self._oldest = self.objects.version
        self._history.clear()
        self._snapshots.clear()

    def answer(self, request):
        """The status and the body, for anything but a watch."""
        try:
            return 201 if request.method == "POST" else 200, msgspec.json.encode(self._do(request))
        except Refusal as refusal:
            return refusal.code, msgspec.json.encode(refusal.status)

    def watch(self, request, send):
        """Call `send` with each event's line, and return what ends that."""
        plural, since = route(request.path)[0], int(request.query.get("resourceVersion", 0))
        if since < self._oldest:
            send(expiry_event())
            return lambda: None
        for change in self._history[plural]:
            if change[0] > since and (line := _event(request, *change)):
                send(line)
        self._watches[plural][send] = request
        return lambda: self._watches[plural].pop(send, None)

    def bookmark(self):
        metadata = {"resourceVersion": str(self.objects.version)}
        return _line("BOOKMARK", {"metadata": metadata})

    def _tell(self, plural, old, new):
        change = (self.objects.version, old, new)
        self._history[plural].append(change)
        for send, request in list(self._watches[plural].items()):
            if line := _event(request, *change):
                send(line)

    def _do(self, request):
        plural, namespace, name = route(request.path)
        objects, key = self.objects, (namespace, name)
        body = msgspec.json.decode(request.body) if request.body else {}
        match request.method:
            case "GET" if name is None:
                return self._list(request, plural, namespace)
            case "GET":
                return _shown(request, objects.get(plural, key))
            case "POST" if "dryRun" in request.query:
                return Objects().create(plural, namespace, body)
            case "POST":
                return _shown(request, objects.create(plural, namespace, body))
            case "PUT":
                return _shown(request, objects.replace(plural, key, body))
            case "PATCH":
                return _shown(request, objects.patch(plural, key, body))
        wanted = body.get("preconditions", {})
        uid, version = wanted.get("uid"), wanted.get("resourceVersion")
        return objects.delete(
            plural, key, uid=uid, version=version, grace=body.get("gracePeriodSeconds")
        )

    def _as_it_was(self, plural):
        """A server's cache may lack the latest changes."""
        stored, version = dict(self.objects.stored[plural]), self.objects.version
        missed = self._history[plural][::-1][: self.changes_behind()]
        for when, old, new in missed:
            metadata, version = (old or new)["metadata"], when - 1
            stored[metadata["namespace"], metadata["name"]] = old
        return {key: found for key, found in stored.items() if found}, version

    def _list(self, request, plural, namespace):
        if token := request.query.get("continue"):
            if token not in self._snapshots:
                raise Refusal(410, "Expired", "The provided continue parameter is too old")
            version, rest = self._snapshots[token]
        else:
            stored, version = self.objects.stored[plural], self.objects.version
            if request.query.get("resourceVersion") == "0":
                stored, version = self._as_it_was(plural)
            rest = [stored[key] for key in sorted(stored) if namespace in (None, key[0])]
        metadata, items = {"resourceVersion": str(version)}, []
        limit = int(request.query.get("limit", 0))
        for position, found in enumerate(rest):
            if limit and len(items) == limit:  # Even if none of the rest matches.
                metadata["continue"] = f"{self._oldest}-{len(self._snapshots)}"
                self._snapshots[metadata["continue"]] = version, rest[position:]
                if not {"labelSelector", "fieldSelector"} & request.query.keys():
                    metadata["remainingItemCount"] = len(rest) - position
                break
            if _matches(request, found):
                items.append(_shown(request, found))
        return {"metadata": metadata, "items": items}


def expiry_event():
    return _line("ERROR", Refusal(410, "Expired", "too old resource version").status)


def _event(request, version, old, new):
    did_match = _matches(request, old)
    if _matches(request, new):
        return _line("MODIFIED" if did_match else "ADDED", _shown(request, new))
    if did_match:
        # It is the last state that matched, under the version of the change.
        last = old | {"metadata": old["metadata"] | {"resourceVersion": str(version)}}
        return _line("DELETED", _shown(request, last))
    return None


def _line(kind, shown):
    return msgspec.json.encode({"type": kind, "object": shown}) + b"\n"
