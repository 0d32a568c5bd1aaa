"""Kubernetes' rules for the names and labels of objects, which hold on one machine too."""

import os
import re

from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Resource

_DNS_LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*"
_LABEL_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"  # No vowels, so no words.
_SUFFIX_LENGTH = 5
_DNS_RULE = "lower-case letters, digits and '-', and start and end with a letter or a digit"


def generate_name(prefix: str, seed: str = "") -> str:
    """A name for `metadata.generateName`, or "" if that is empty. One seed gives one name."""
    drawn = os.urandom(_SUFFIX_LENGTH)
    if seed:
        from hashlib import sha256  # Importing it would add to the start of every run.

        drawn = sha256(seed.encode()).digest()[:_SUFFIX_LENGTH]
    letters = (_SUFFIX_LETTERS[byte % len(_SUFFIX_LETTERS)] for byte in drawn)
    return prefix and prefix[: 63 - _SUFFIX_LENGTH] + "".join(letters)


def short_name(metadata: ObjectMeta) -> str:
    """What a user calls an object that may have only a `generateName`."""
    return metadata.name or metadata.generate_name.rstrip("-")


def is_label_key(text: str) -> bool:
    prefix = text.rpartition("/")[0]
    return len(prefix) <= 253 and bool(re.fullmatch(f"(?:{_SUBDOMAIN}/)?{_LABEL_WORD}", text))


def is_label_value(text: str) -> bool:
    return not text or bool(re.fullmatch(_LABEL_WORD, text))


def is_dns_label(name: str) -> bool:
    return len(name) <= 63 and bool(re.fullmatch(_DNS_LABEL, name))


def why_unstorable(resource: Resource) -> str:
    """What an API server would say against the object's metadata. Empty if nothing."""
    metadata = resource.metadata
    name = metadata.name or generate_name(metadata.generate_name)
    subject = f"{type(resource).__name__} {(metadata.name or metadata.generate_name)!r} is invalid"
    if not name:
        return f"a {type(resource).__name__} needs metadata.name or metadata.generateName"
    if len(name) > 253 or not re.fullmatch(_SUBDOMAIN, name):
        return f"{subject}: a name must have at most 253 {_DNS_RULE}"
    namespace = metadata.namespace
    if resource.namespaced and not is_dns_label(namespace):
        return f"{subject}: the namespace {namespace!r} must have at most 63 {_DNS_RULE}"
    for key, value in metadata.labels.items():
        if not is_label_key(key):
            return f"{subject}: {key!r} is not a valid key for a label"
        if not is_label_value(value):
            return (
                f"{subject}: the value {value!r} of the label {key!r} must have at most 63 letters,"
                " digits, '-', '_' and '.', and start and end with a letter or a digit"
            )
    return ""
