"""The names of locks, as Argo writes them in `status.synchronization`."""

from tiphys.spec.types.policy import Mutex, Semaphore

# `parallelism` and `namespaceParallelism` in the controller's settings are semaphores too.
CONTROLLER_PARALLELISM = "/Parallelism/controller"


def namespace_parallelism(namespace: str) -> str:
    return f"{namespace}/Parallelism/namespace"


def mutex_name(mutex: Mutex, namespace: str) -> str:
    kind = "Database/mtx" if mutex.database else "Mutex"
    return f"{mutex.namespace or namespace}/{kind}/{mutex.name}"


def semaphore_name(semaphore: Semaphore, namespace: str) -> str:
    namespace = semaphore.namespace or namespace
    if semaphore.config_map_key_ref:
        source = semaphore.config_map_key_ref
        return f"{namespace}/ConfigMap/{source.name}/{source.key}"
    return f"{namespace}/Database/{semaphore.database.key if semaphore.database else ''}"


def split_lock(lock: str) -> tuple[str, str, str]:
    """Its namespace, its kind (Mutex, ConfigMap, Database or Parallelism) and the rest."""
    namespace, kind, rest = lock.split("/", 2)
    return namespace, kind, rest


def is_mutex(lock: str) -> bool:
    _, kind, rest = split_lock(lock)
    return kind == "Mutex" or (kind == "Database" and rest.startswith("mtx/"))


def is_in_database(lock: str) -> bool:
    return split_lock(lock)[1] == "Database"


def stored_name(lock: str) -> str:
    """Argo's status does not mark a database mutex, since it lists mutexes apart."""
    return lock.replace("/Database/mtx/", "/Database/", 1) if is_mutex(lock) else lock


def mutex_from_stored(name: str) -> str:
    return name.replace("/Database/", "/Database/mtx/", 1)
