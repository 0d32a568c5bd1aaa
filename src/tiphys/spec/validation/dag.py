"""DAG templates: dependencies, cycles, targets, and who may read whose outputs."""

import re
from collections.abc import Iterator

from tiphys.expressions.depends import RESULTS, parse_depends
from tiphys.expressions.errors import ExpressionError
from tiphys.spec.types.template import DAGTask, DAGTemplate
from tiphys.spec.validation.calls import Calls, Owner
from tiphys.spec.validation.members import check_members
from tiphys.spec.validation.ordering import (
    Dependencies,
    describe_cycle,
    sort_and_find_cycles,
    unrelated_pairs,
)
from tiphys.spec.validation.place import Place
from tiphys.spec.validation.scope import Group, Member, Scope, is_open
from tiphys.spec.validation.variables import check_tags

_LOOP_RESULTS = ("AnySucceeded", "AllFailed")
# Argo picks the names out of `depends` whatever stands between them, and parses it only later.
OPERAND = re.compile(r"([a-zA-Z0-9][-a-zA-Z0-9]*)(?:\.([A-Z][a-zA-Z]+))?")
_PLAIN_DEPENDS = re.compile(r"[-\w]++(?: *+&& *+[-\w]++)*+")
_WORD_OPERATORS = {"and": "&&", "or": "||", "not": "!"}


def check_dag(dag: DAGTemplate, owner: Owner, scope: Scope, calls: Calls, at: Place) -> Scope:
    """Returns the scope of the template's outputs."""
    members = [
        Member(scope.name_of(task.name), task, at("tasks", index), index)
        for index, task in enumerate(dag.tasks)
    ]
    group = Group("tasks")
    outputs_scope = check_members(members, group, owner, scope, calls)
    uses_depends = any(task.depends for task in dag.tasks)
    graph: dict[str, list[str]] = {}
    is_settled = True
    for member, task in zip(members, dag.tasks, strict=True):
        _check_style(member, task, uses_depends)
        dependencies = list(_dependencies(task, group, scope, member.at))
        is_settled = is_settled and None not in dependencies
        graph.setdefault(member.name, []).extend(filter(None, dependencies))
        _note_leading_reads(member, group)
    order, cycles = sort_and_find_cycles(graph)
    for cycle in cycles:
        field = "depends" if uses_depends else "dependencies"
        group.members[cycle[0]].at(field).error(describe_cycle(cycle))
    if is_settled and not cycles:
        # Inline templates read tasks too, and their turn is still to come.
        calls.last_checks.append(lambda: _check_reads(group, graph, order, uses_depends))
    check_tags(dag.target, outputs_scope, at("target"))
    for target in scope.resolve(dag.target).split():
        if target not in graph and not is_open(target) and "{{=" not in dag.target:
            at("target").error(f"target '{target}' is not defined", at.suggest(target, graph))
    return outputs_scope


def _check_style(member: Member, task: DAGTask, uses_depends: bool) -> None:
    if (uses_depends or task.dependencies) and member.name[:1].isdigit():
        member.at("name").error(
            f"name '{member.name}' cannot begin with a digit when using either 'depends' or "
            "'dependencies'"
        )
    if uses_depends and task.dependencies:
        member.at("dependencies").error(
            "cannot use both 'depends' and 'dependencies' in the same DAG template",
            f"Write it as depends: {' && '.join(task.dependencies)}",
        )
    if uses_depends and task.continue_on:
        member.at("continueOn").error(
            "cannot use 'continueOn' when using 'depends'",
            f"Let the next task depend on '{member.name}.Failed' or '{member.name}.Errored' too.",
        )


def _dependencies(task: DAGTask, group: Group, scope: Scope, at: Place) -> Iterator[str | None]:
    """The tasks that it waits for, with None for any that are faulty or left to the run."""
    for index, written in enumerate(() if task.depends else task.dependencies):
        if (name := scope.name_of(written)) in group.members:
            yield name
            continue
        if "{{=" not in name:
            advice = at.suggest(name, group.members)
            at("dependencies", index).error(f"dependency '{name}' not defined", advice)
        yield None
    if task.depends:
        depends = scope.name_of(task.depends)
        yield from [None] if "{{=" in depends else _operands(depends, group, at("depends"))


def _operands(depends: str, group: Group, at: Place) -> Iterator[str | None]:
    operands = OPERAND.findall(depends)
    is_sound = True
    for name, result in operands:
        member = group.members.get(name)
        if member is None:
            is_sound = False
            at.error(f"dependency '{name}' not defined", _operand_advice(name, group, at), name)
        elif result and result not in RESULTS:
            is_sound = False
            message = f"task result '{result}' for task '{name}' is invalid"
            at.error(message, at.suggest(result, RESULTS), result)
        elif result in _LOOP_RESULTS and not member.step.has_loop:
            at.leniently((name, "") in operands).error(
                f"dependency '{name}' uses the items-based condition .{result} but does not "
                "contain any items",
                f"Use '{name}.Succeeded' or '{name}.Failed'.",
                result,
            )
        yield name if member else None
    if is_sound and not _PLAIN_DEPENDS.fullmatch(depends):
        try:
            parse_depends(depends)
        except ExpressionError as error:
            at.warn(f"depends will fail: {error}".partition("\n")[0])


def _operand_advice(name: str, group: Group, at: Place) -> str:
    if operator := _WORD_OPERATORS.get(name.lower()):
        return f"Did you mean '{operator}'?"
    if result := next((each for each in RESULTS if each.lower() == name.lower()), None):
        return f"Did you mean '.{result}'?"
    return at.suggest(name, group.members)


def _note_leading_reads(member: Member, group: Group) -> None:
    """Argo insists on a dependency only for an argument that begins with the reference."""
    arguments = member.step.arguments
    for field, texts, key in (
        ("parameters", [each.value or "" for each in arguments.parameters], "value"),
        ("artifacts", [each.from_ for each in arguments.artifacts], "from"),
    ):
        for index, text in enumerate(texts):
            if text.startswith("{{tasks.") and (name := text.split(".", 2)[1]) in group.members:
                group.reads.append((member.name, name, member.at("arguments", field, index, key)))


def _check_reads(group: Group, graph: Dependencies, order: list[str], uses_depends: bool) -> None:
    unrelated = unrelated_pairs(graph, order, (read[:2] for read in group.reads))
    reported = set()
    for name, target, at in sorted(group.reads, key=lambda read: read[2].is_lenient):
        if (name, target) in unrelated and (target, at.path) not in reported:
            reported.add((target, at.path))
            field = "depends" if uses_depends else "dependencies"
            at.error(
                f"missing dependency '{target}': task '{name}' reads it, but may start before it",
                f"Add '{target}' to the {field} of '{name}'." if name != target else "",
                f"tasks.{target}",
            )
