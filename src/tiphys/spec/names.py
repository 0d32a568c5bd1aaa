"""The names that outside tools compute for themselves: node IDs and pod names."""

from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.status import Node

_POD_PREFIX_LENGTH = 242  # A name has 253 characters, of which the hash and its dash take 11.


def fnv1a(text: str, state: int = 0x811C9DC5) -> int:
    """The 32-bit FNV-1a hash. Pass the hash of a prefix as `state` to go on from there."""
    for byte in text.encode(errors="surrogatepass"):
        state = ((state ^ byte) * 0x01000193) & 0xFFFFFFFF
    return state


def node_id(workflow_name: str, node_name: str) -> str:
    """Argo's ID for a node. The engine salts it in the rare case that it is taken."""
    return workflow_name if node_name == workflow_name else f"{workflow_name}-{fnv1a(node_name)}"


def template_of(node: Node) -> str:
    return node.template_ref.template if node.template_ref else node.template_name


def pod_name(workflow: ObjectMeta, node: Node) -> str:
    """The name of the step that runs a Pod, HTTP or Plugin node."""
    if node.id == workflow.name or workflow.annotations.get(keys.POD_NAME_FORMAT) == "v1":
        return node.id
    template = template_of(node)
    prefix = f"{workflow.name}-{template}" if template else workflow.name
    # The hash comes from the ID, not the name, so that a salted ID gives a distinct pod too.
    return f"{prefix[:_POD_PREFIX_LENGTH]}-{node.id.rpartition('-')[2]}"


def template_scope(name: str, is_cluster_wide: bool) -> str:
    """How a node's `templateScope` and the keys of `storedTemplates` name a stored template."""
    return f"{'cluster' if is_cluster_wide else 'namespaced'}/{name}"
