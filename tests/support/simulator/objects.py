"""The API server's rules for objects: versions, preconditions, finalizers and owners."""

import asyncio
import re
from collections import defaultdict
from itertools import count

import msgspec

from tiphys.spec.times import to_timestamp
from tiphys.testing.virtual_time import DEFAULT_START

_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?")
_SERVERS_OWN = ("uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds")
_DELETE_FROM = "$deleteFromPrimitiveList/"
_ETCD_BYTES = 3 * 2**19


class Refusal(Exception):
    def __init__(self, code, reason, message, **metadata):
        super().__init__(message)
        self.code = code
        status = {"kind": "Status", "code": code, "reason": reason, "message": message}
        self.status = status | {"metadata": metadata}


def timestamp():
    return to_timestamp(DEFAULT_START + asyncio.get_running_loop().time())


def has_ended(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def merged(base, patch):
    """A merge patch, with the one directive of strategic patches that Tiphys uses."""
    if not isinstance(patch, dict):
        return patch
    result = dict(base) if isinstance(base, dict) else {}
    for key, value in patch.items():
        if key.startswith(_DELETE_FROM):
            field = key.removeprefix(_DELETE_FROM)
            result[field] = [each for each in result.get(field, ()) if each not in value]
        elif value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


class Objects:
    """An object is a dict that is never altered once stored. A key is (namespace, name)."""

    def __init__(self):
        self.version = 1
        self.stored = defaultdict(dict)  # By plural and key.
        self.observers = defaultdict(list)  # By plural. Each gets the old and the new, or None.
        self.admit = lambda plural, new: None  # It may raise a Refusal, or alter the object.
        self._uids = count(1)
        self._dependents = defaultdict(list)
        self._living = set()

    def all(self, plural):
        return list(self.stored[plural].values())

    def get(self, plural, key):
        if key not in self.stored[plural]:
            raise Refusal(404, "NotFound", f'{plural} "{key[1]}" not found')
        return self.stored[plural][key]

    def create(self, plural, namespace, body):
        uid = next(self._uids)
        given = body["metadata"]
        name = given.get("name") or f"{given['generateName']}{uid:05}"
        own = {"name": name, "namespace": namespace, "uid": f"uid-{uid}", "generation": 1}
        new = body | {"metadata": given | own | {"creationTimestamp": timestamp()}}
        if plural == "pods":
            new["status"] = {"phase": "Pending"}
        self.admit(plural, new)
        self._validate(plural, new)
        if (namespace, name) in self.stored[plural]:
            raise Refusal(409, "AlreadyExists", f'{plural} "{name}" already exists')
        self._living.add(own["uid"])
        for owner in given.get("ownerReferences", ()):
            self._dependents[owner["uid"]].append((plural, (namespace, name), own["uid"]))
            if owner["uid"] not in self._living:
                self._collect_later(owner["uid"])
        return self._commit(plural, None, new)

    def replace(self, plural, key, body):
        old = self.get(plural, key)
        self._require_uid(plural, key, body["metadata"].get("uid"), old["metadata"]["uid"])
        if plural == "workflows" and not body["metadata"].get("resourceVersion"):
            raise Refusal(422, "Invalid", "resourceVersion: must be specified for an update")
        return self._update(plural, key, old, body)

    def patch(self, plural, key, patch):
        old = self.get(plural, key)
        new = merged(old, patch)
        if new["metadata"]["uid"] != old["metadata"]["uid"]:
            raise Refusal(422, "Invalid", "metadata.uid: Invalid value: field is immutable")
        return self._update(plural, key, old, new)

    def delete(self, plural, key, *, uid=None, version=None, grace=None):
        old = self.get(plural, key)
        metadata = old["metadata"]
        self._require_uid(plural, key, uid, metadata["uid"])
        self._require_version(plural, key, version, metadata)
        if plural != "pods" or has_ended(old) or not old["spec"].get("nodeName"):
            grace = 0
        elif grace is None:
            grace = old["spec"].get("terminationGracePeriodSeconds", 30)
        marks = {
            "deletionTimestamp": metadata.get("deletionTimestamp") or timestamp(),
            "deletionGracePeriodSeconds": min(
                grace, metadata.get("deletionGracePeriodSeconds", grace)
            ),
        }
        if plural == "pods" and not grace and not metadata.get("finalizers"):
            # Even a pod that goes at once is first stored with the marks of its deletion.
            old = self._commit(plural, old, old | {"metadata": metadata | marks}, stays=True)
            return self._commit(plural, old, dict(old), is_change=True)
        return self._commit(plural, old, old | {"metadata": metadata | marks})

    def _update(self, plural, key, old, new):
        before, given = old["metadata"], new["metadata"]
        self._require_version(plural, key, given.get("resourceVersion"), before)
        metadata = {k: v for k, v in given.items() if k not in _SERVERS_OWN and v not in ({}, [])}
        metadata |= {k: before[k] for k in (*_SERVERS_OWN, "namespace") if k in before}
        is_same = all(new.get(part) == old.get(part) for part in ("spec", "status"))
        metadata["generation"] = before["generation"] + (not is_same)
        metadata["resourceVersion"] = before["resourceVersion"]
        added = set(metadata.get("finalizers", ())) - set(before.get("finalizers", ()))
        if added and "deletionTimestamp" in before:
            raise Refusal(422, "Invalid", "no new finalizers can be added if it is being deleted")
        deadline = plural == "pods" and old["spec"].get("activeDeadlineSeconds")
        if deadline and new["spec"].get("activeDeadlineSeconds", deadline + 1) > deadline:
            raise Refusal(422, "Invalid", "activeDeadlineSeconds may only be lowered")
        new = new | {"metadata": metadata}
        self._validate(plural, new)
        return self._commit(plural, old, new)

    def _validate(self, plural, new):
        for value in new["metadata"].get("labels", {}).values():
            if not _LABEL_VALUE.fullmatch(value):
                raise Refusal(422, "Invalid", f'metadata.labels: Invalid value: "{value}"')
        if plural != "leases" and len(msgspec.json.encode(new)) > _ETCD_BYTES:
            raise Refusal(500, "", "etcdserver: request is too large")

    def _require_uid(self, plural, key, wanted, present):
        if wanted and wanted != present:
            words = f"Precondition failed: UID in precondition: {wanted}, UID in object meta: "
            raise Refusal(409, "Conflict", f'{plural} "{key[1]}": {words}{present}')

    def _require_version(self, plural, key, wanted, metadata):
        if wanted and wanted != metadata["resourceVersion"]:
            raise Refusal(409, "Conflict", f'{plural} "{key[1]}": the object has been modified')

    def _commit(self, plural, old, new, *, stays=False, is_change=False):
        if new == old and not is_change:
            return old
        self.version += 1
        metadata = new["metadata"] = new["metadata"] | {"resourceVersion": str(self.version)}
        key = (metadata["namespace"], metadata["name"])
        is_gone = metadata.get("deletionGracePeriodSeconds") == 0 and not metadata.get("finalizers")
        is_gone = is_gone and not stays
        if is_gone:
            del self.stored[plural][key]
            self._living.remove(metadata["uid"])
            self._collect_later(metadata["uid"])
        else:
            self.stored[plural][key] = new
        for observe in self.observers[plural]:
            observe(old, None if is_gone else new)
        return new

    def _collect_later(self, owner):
        def collect():
            for plural, key, uid in self._dependents.pop(owner, ()):
                if uid in self._living:
                    self.delete(plural, key)

        if owner in self._dependents:
            asyncio.get_running_loop().call_later(0.3, collect)
