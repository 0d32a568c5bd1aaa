"""A finding is a Problem whose place is an object on the cluster."""

from msgspec import structs

from tiphys.spec.problems import ERROR, WARNING, Position, Problem


def error(place: object, message: str, remedy: str) -> Problem:
    return Problem(message, ERROR, position=Position(str(place)), suggestion=remedy)


def warning(place: object, message: str, remedy: str) -> Problem:
    return Problem(message, WARNING, position=Position(str(place)), suggestion=remedy)


def placed(place: object, problem: Problem, remedy: str) -> Problem:
    suggestion = problem.suggestion or remedy
    return structs.replace(problem, position=Position(str(place)), suggestion=suggestion)
