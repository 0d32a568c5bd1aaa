"""From an ArchiveQuery to SQL conditions."""

import math

import sqlalchemy as sa

from tiphys.ports.archive import ArchiveQuery
from tiphys.spec.selectors import Requirement, Selector
from tiphys.sql.archive.tables import LABELS, TITLE, WORKFLOWS

# A label on fewer workflows than this is looked up first. Any other is checked while walking from
# the newest workflow, which soon fills a page. The databases' planners often choose wrongly.
_RARE = 1000

Condition = sa.ColumnElement[bool]


def conditions(db: sa.Connection, query: ArchiveQuery, selector: Selector) -> list[Condition]:
    row = WORKFLOWS.c
    found = [_label(db, requirement) for requirement in selector.requirements]
    if query.namespace:
        found.append(row.namespace == query.namespace)
    if query.not_namespace:
        found.append(row.namespace != query.not_namespace)
    if query.uids is not None:
        found.append(row.uid.in_(query.uids))
    if query.name:
        found.append(_name(query.name, query.name_filter))
    if query.name_prefix:
        found.append(_name(query.name_prefix, "Prefix"))
    for column, time in (
        (row.started_at, query.started_after),
        (row.created_at, query.created_after),
    ):
        if time is not None:
            found.append(column > math.floor(time))
    for column, time in (
        (row.started_at, query.started_before),
        (row.finished_at, query.finished_before),
    ):
        if time is not None:
            found.append(column < math.ceil(time))
    return found


def _name(text: str, how: str) -> Condition:
    name = WORKFLOWS.c.name
    match how:
        case "Contains":
            return name.contains(text, autoescape=True)
        case "NameOrTitle":
            label = LABELS.c
            titled = sa.select(label.id).where(
                label.name == TITLE, label.value.contains(text, autoescape=True)
            )
            return name.contains(text, autoescape=True) | WORKFLOWS.c.id.in_(titled)
        case "Prefix":
            return name.startswith(text, autoescape=True)
        case "NotEquals":
            return name != text
    return name == text


def _label(db: sa.Connection, requirement: Requirement) -> Condition:
    key, label = requirement.key, LABELS.c
    matching = sa.select(label.id).where(label.name == key)
    if requirement.operator in ("<", ">"):
        # Casting in SQL would fail on the values that are no numbers.
        values = db.scalars(sa.select(label.value).where(label.name == key).distinct())
        matching = matching.where(
            label.value.in_([value for value in values if requirement.matches({key: value})])
        )
    elif requirement.values:
        matching = matching.where(label.value.in_(requirement.values))
    some = db.scalars(matching.limit(_RARE)).all()
    is_negated = requirement.operator in ("!=", "notin", "!")
    if len(some) < _RARE:
        return WORKFLOWS.c.id.not_in(some) if is_negated else WORKFLOWS.c.id.in_(some)
    found = matching.where(label.id == WORKFLOWS.c.id).scalar_subquery()
    if is_negated:
        return found.is_(None)
    if len(requirement.values) != 1:
        return found.is_not(None)
    # A label that went out of use long ago would otherwise mean a long walk.
    last_use = db.scalar(matching.with_only_columns(sa.func.max(label.started_at)))
    return sa.and_(WORKFLOWS.c.started_at <= (last_use or 0), found.is_not(None))
