"""What steps and tasks have in common, and the steps template itself."""

from msgspec import structs

from tiphys.spec.types.template import WorkflowStep
from tiphys.spec.validation.calls import Calls, Owner
from tiphys.spec.validation.naming import check_name
from tiphys.spec.validation.place import Place
from tiphys.spec.validation.run_time import check_condition, check_loop_values
from tiphys.spec.validation.scope import Group, Member, Scope, is_open
from tiphys.spec.validation.values import check_arguments, check_supplied
from tiphys.spec.validation.variables import check_tags


def check_steps(
    stages: list[list[WorkflowStep]], owner: Owner, scope: Scope, calls: Calls, at: Place
) -> Scope:
    """Returns the scope of the template's outputs."""
    members: list[Member] = []
    for stage, steps in enumerate(stages):
        for position, step in enumerate(steps):
            name = scope.name_of(step.name)
            members.append(Member(name, step, at(stage, position), len(members), stage))
    return check_members(members, Group("steps"), owner, scope, calls)


def check_members(
    members: list[Member], group: Group, owner: Owner, scope: Scope, calls: Calls
) -> Scope:
    seen: set[str] = set()
    for member in members:
        check_name(member.name, member.at("name"), seen)
        member.template = calls.target(member.step, owner, scope, member.at)
        group.members.setdefault(member.name, member)
    if scope.template:
        scope.workflow.outputs.note_callees(scope.template, [each.template for each in members])
    for member in members:
        seen_by_member = structs.replace(scope, group=group, viewer=member)
        _check_member(member, owner, seen_by_member, calls)
    return structs.replace(scope, group=group)


def _check_member(member: Member, owner: Owner, scope: Scope, calls: Calls) -> None:
    step, at = member.step, member.at
    if member.step.has_loop:
        _check_loop(step, scope, at)
    if step.arguments.parameters or step.arguments.artifacts:
        check_arguments(step.arguments, scope, at("arguments"), may_be_empty=False)
    if member.template and (member.template.inputs.parameters or member.template.inputs.artifacts):
        check_supplied(member.template, step.arguments, at)
    if step.when:
        check_condition(step.when, at("when"))
    if step.hooks:
        calls.check_hooks(step.hooks, owner, scope, at("hooks"))
    if step.on_exit and not is_open(step.on_exit):
        calls.by_name(step.on_exit, owner, at("onExit").leniently())
    if step.inline:
        calls.add_inline(step.inline, owner, scope, at("inline"))
        step = structs.replace(step, inline=None)
    check_tags(step, scope, at)


def _check_loop(step: WorkflowStep, scope: Scope, at: Place) -> None:
    loops = {
        "withItems": step.with_items,
        "withParam": step.with_param,
        "withSequence": step.with_sequence,
    }
    given = [field for field, value in loops.items() if value]
    if len(given) > 1:
        at(given[-1]).error("only one of withItems, withParam, withSequence can be specified")
    sequence = step.with_sequence
    if sequence and sequence.count is not None and sequence.end is not None:
        at("withSequence").error("only one of count or end can be defined in withSequence")
    elif sequence and sequence.count is None and sequence.end is None:
        at("withSequence").warn("withSequence needs count or end")
    check_loop_values(step, scope, at)
