"""The Secret keys that artifacts and HTTP headers name, which a runner must give the executor."""

from collections.abc import Iterator

from msgspec import Struct

from tiphys.spec.types.base import KeySelector


def secrets_of(*values: object) -> list[KeySelector]:
    """Each key once, from any structs or lists of them. Containers' own are the kubelet's."""
    return list(dict.fromkeys(_walk(values)))


def _walk(value: object) -> Iterator[KeySelector]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _walk(item)
    elif isinstance(value, Struct):
        for name in value.__struct_fields__:
            field = getattr(value, name)
            if not isinstance(field, KeySelector):
                yield from _walk(field)
            elif name.endswith("_secret") or name == "secret_key_ref":
                yield field
