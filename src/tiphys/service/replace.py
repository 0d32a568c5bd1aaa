"""Replacing a stored template or CronWorkflow."""

from tiphys.base.errors import Conflict
from tiphys.ports.store import R, Store
from tiphys.spec import keys


async def replace_stored(store: Store, resource: R, version: str = "") -> R:
    """Write an admitted object over the stored one of its name, which keeps its state."""
    wanted = resource.metadata

    def change(stored: R) -> None:
        if version not in ("", stored.metadata.resource_version):
            raise Conflict(f'"{wanted.name}" has been modified since it was read')
        metadata = stored.metadata
        state = {key: text for key, text in metadata.annotations.items() if keys.is_state(key)}
        metadata.labels, metadata.annotations = wanted.labels, wanted.annotations | state
        for field in set(resource.__struct_fields__) - {"metadata", "status"}:
            setattr(stored, field, getattr(resource, field))

    return await store.edit(type(resource), wanted.namespace, wanted.name, change)
