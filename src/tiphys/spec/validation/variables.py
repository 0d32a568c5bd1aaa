"""Checking that each `{{tag}}` and each variable of an expression names something in reach."""

from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.tags import find_tags
from tiphys.spec.problems import FieldPath
from tiphys.spec.validation.place import Place
from tiphys.spec.validation.scope import Group, Member, Scope, fill_tags

# Tags with any other beginning are not ours, and stay as text.
_ROOTS = ("item", "steps", "tasks", "inputs", "pod", "workflow")
_ALWAYS_KNOWN = (
    "workflow.creationTimestamp",
    "workflow.scheduledTime",
    "workflow.duration",
    "steps.name",
    "tasks.name",
)
_SLIPS = {"input": "inputs", "step": "steps", "task": "tasks", "workflows": "workflow"}
_SLIP_MARKS = (".parameters.", ".artifacts.", ".outputs.")
_GLOBAL_OUTPUTS = ("workflow.outputs.parameters.", "workflow.outputs.artifacts.")
_ADVICE = {
    "pod.name": "Only a template that runs a pod has it.",
    "workflow.failures": "Only an exit handler has it.",
    "workflow.priority": "Set spec.priority.",
}


def check_tags(value: Any, scope: Scope, at: Place, *, only: str = "") -> None:
    """Every tag in a struct or plain value, or `only` the variables with that beginning."""
    if b"{{" not in msgspec.json.encode(value):
        return
    for path, text in _tagged_texts(msgspec.to_builtins(value), ()):
        for tag in find_tags(text):
            if tag.is_expression:
                check_expression(tag.body, None if only else scope, at(*path))
            elif "{{" not in tag.body and tag.body.strip().startswith(only):
                _check_variable(tag.body.strip(), scope, at(*path))


def check_expression(source: str, scope: Scope | None, at: Place, *, extras: bool = True) -> None:
    """Argo evaluates an expression only during the run, so its faults are warnings.

    `extras` says whether Argo's additions to the language, such as `sprig`, exist in this place.
    """
    if not source or at.origin or _calls_the_unknown(source, at, extras) or "{{" in source:
        return
    from tiphys.expressions.expr import compile_expression  # Many workflows have no expression.

    try:
        references = compile_expression(source).references
    except ExpressionError as error:
        reason = str(error).partition("\n")[0]
        at.warn(f"the expression will fail: {reason}", culprit=source.strip())
        return
    for reference in references:
        if scope and not reference.guarded and (name := _checkable(reference.path)):
            if f"{name}-" in source:
                head, _, last = name.rpartition(".")
                if not _is_known(name, scope):
                    advice = f"Write a name with a hyphen as {head}['{last}-...']."
                    at.warn(f"the expression subtracts from the unknown {name}", advice, name)
            else:
                _check_variable(name, scope, at.leniently())


def _calls_the_unknown(source: str, at: Place, extras: bool) -> bool:
    from tiphys.expressions.unknown_calls import find_unknown_calls

    calls = list(find_unknown_calls(fill_tags(source, lambda _: "(x)"), extras=extras))
    for written, name, candidates in calls:
        advice = advice_on_call(name, candidates, at)
        if not extras:
            advice = f"Only expr's own functions exist here, without sprig or asInt. {advice}"
        at.warn(f"the expression will fail: unknown function '{written}'", advice.strip(), name)
    return bool(calls)


def advice_on_call(name: str, candidates: dict[str, str], at: Place) -> str:
    """The arguments are those of an `UnknownCall`."""
    if name in ("env", "expandenv"):
        return "As in Argo, an expression cannot read the controller's environment."
    if name in candidates:
        return f"Did you mean '{candidates[name]}(...)'?"
    match = at.closest(name, candidates)
    return f"Did you mean '{candidates[match]}'?" if match else ""


def _tagged_texts(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(value, str):
        if "{{" in value:
            yield path, value
    elif isinstance(value, dict):
        for key, item in value.items():
            if "{{" in key:
                yield (*path, key), key
            yield from _tagged_texts(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _tagged_texts(item, (*path, index))


def _checkable(path: tuple[str, ...]) -> str:
    """The variable that an expression's path reads, where we know all the names there are."""
    if path[:2] in (("inputs", "parameters"), ("workflow", "parameters")) and len(path) > 2:
        return ".".join(path[:3])
    if path[0] in ("steps", "tasks") and len(path) > 1:
        is_named_output = path[2:4] in (("outputs", "parameters"), ("outputs", "artifacts"))
        return ".".join(path[:5] if is_named_output and len(path) > 4 else path[:2])
    return ""


def _is_known(name: str, scope: Scope) -> bool:
    if name in scope.workflow.values or any(name in each.values for each in scope.chain()):
        return True
    is_open = scope.workflow.has_open_parameters and name.startswith("workflow.parameters")
    return is_open or name.startswith(_ALWAYS_KNOWN)


def _check_variable(name: str, scope: Scope, at: Place) -> None:
    root, dot, rest = name.partition(".")
    if root in _SLIPS and any(mark in name for mark in _SLIP_MARKS):
        advice = f"Did you mean '{_SLIPS[root]}.{rest}'?"
        at.warn(f"{{{{{name}}}}} is no variable, and will stay as text", advice, name)
    if root not in _ROOTS or not (dot or root == "item") or _is_known(name, scope):
        return
    if root == "item":
        _check_item(name, scope, at)
    elif root in ("steps", "tasks"):
        _check_member_variable(name, scope, at)
    elif name.startswith(_GLOBAL_OUTPUTS):
        step = scope.viewer.index if scope.viewer else None
        scope.workflow.outputs.note_read(name, scope.template, step, at)
    else:
        at.unresolved(name, _ADVICE.get(name) or _advice(name, scope, at))


def _advice(name: str, scope: Scope, at: Place) -> str:
    if not at.suggests:
        return ""
    variables = scope.variables()
    parent, _, last = name.rpartition(".")
    siblings = [known[len(parent) + 1 :] for known in variables if known.startswith(f"{parent}.")]
    if parent not in ("inputs.parameters", "inputs.artifacts", "workflow.parameters"):
        return at.suggest(name, [*variables, *_ALWAYS_KNOWN])
    for other in ("inputs.parameters", "workflow.parameters"):
        if f"{other}.{last}" in variables:
            return f"Did you mean '{other}.{last}'?"
    home = "spec.arguments.parameters" if name.startswith("workflow") else parent
    return at.suggest(last, siblings, f"Declare it under {home}.")


def _check_item(name: str, scope: Scope, at: Place) -> None:
    known: set[str] = set()
    is_tolerated = name == "item"  # Argo checks only the fields of an item.
    for each in scope.chain():
        if each.group and each.viewer:
            items = each.group.items_of(each.viewer)
            if name in items or "item.*" in items:
                return
            known |= items
            first, index = each.group.first_with_item, each.viewer.index
            is_tolerated |= min(first.get(name, index), first.get("item.*", index)) < index
    advice = "Only a step or task with withItems, withParam or withSequence has it."
    at.leniently(is_tolerated).unresolved(name, at.suggest(name, known) if known else advice)


def _check_member_variable(name: str, scope: Scope, at: Place) -> None:
    prefix, _, rest = name.partition(".")
    member_name, _, field = rest.partition(".")
    groups = [(each.group, each.viewer) for each in scope.chain() if each.group]
    for group, viewer in groups:
        if group.prefix == prefix and (member := group.members.get(member_name)):
            if _is_offered(field, member, group, at):
                if viewer:
                    _check_order(name, member, viewer, group, at)
            else:
                at.unresolved(name, _field_advice(field, member, group.offers(member), at))
            return
    if not groups:
        advice = "Pass it to this template as an argument."
    elif groups[0][0].prefix != prefix:
        advice = f"Did you mean '{groups[0][0].prefix}.{rest}'?"
    else:
        advice = at.suggest(member_name, groups[0][0].members)
    at.unresolved(name, advice)


def _is_offered(field: str, member: Member, group: Group, at: Place) -> bool:
    if not field:
        return at.is_lenient  # An expression may take a whole step.
    offers = group.offers(member)
    # An output whose own name is a parameter may be anything.
    return member.template is None or field in offers or any("{{" in each for each in offers)


def _field_advice(field: str, member: Member, offers: Collection[str], at: Place) -> str:
    if field == "ip":
        return f"Only a daemon has an address, and '{member.name}' is none."
    if field in ("outputs.result", "exitCode"):
        return f"Only a template that runs something has it, and '{member.name}' does not."
    parent, _, last = field.rpartition(".")
    if parent in ("outputs.parameters", "outputs.artifacts"):
        names = [each[len(parent) + 1 :] for each in offers if each.startswith(f"{parent}.")]
        return at.suggest(last, names) or f"The template of '{member.name}' has no such output."
    return at.suggest(field, offers)


def _check_order(name: str, member: Member, viewer: Member, group: Group, at: Place) -> None:
    """Whether `member` will have run by the time that `viewer` reads it."""
    is_status = name == f"{group.prefix}.{member.name}.status"
    if member is viewer and "hooks" in at.path[len(viewer.at.path) :][:1]:
        return
    if group.prefix == "tasks":
        is_grave = is_status and not member.step.hooks
        group.reads.append((viewer.name, member.name, at.leniently(not is_grave)))
    elif member is viewer:
        has_exit_hook = bool(viewer.step.on_exit) or "exit" in viewer.step.hooks
        advice = "A step sees its own outputs only in its hooks."
        at.leniently(is_status or has_exit_hook).unresolved(name, advice)
    elif member.stage >= viewer.stage:
        when = "at the same time" if member.stage == viewer.stage else "later"
        advice = f"Step '{member.name}' runs {when}: move it to an earlier group."
        at.leniently(member.index < viewer.index).unresolved(name, advice)
