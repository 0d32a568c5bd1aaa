"""The locks that a loaded workflow says it holds. No step starts until the table agrees."""

from collections.abc import Callable, Iterable

from tiphys.engine.effects import Effect, ReleaseLocks, ReleaseStep, StartStep, StopStep
from tiphys.ports.locks import LockAnswer


class Holdings:
    def __init__(self, holders: Iterable[str]) -> None:
        self._unconfirmed = set(holders)
        self._starts: dict[str, StartStep] = {}  # Those held back, by node ID.
        self._refusals: dict[str, LockAnswer] = {}
        self._tell: Callable[[LockAnswer], None] | None = None

    def follow(self, tell: Callable[[LockAnswer], None] | None) -> None:
        """`tell` is given each refusal, and each grant that may let steps start."""
        self._tell = tell
        for refusal in self._refusals.values() if tell else ():
            self.hear(refusal)

    def hear(self, answer: LockAnswer) -> None:
        if answer.granted or answer.error:
            self._unconfirmed.discard(answer.holder)
            self._refusals.pop(answer.holder, None)
        else:
            self._refusals[answer.holder] = answer
        if self._tell:
            self._tell(answer)

    def admit(self, effects: list[Effect]) -> list[Effect]:
        """The effects to carry out now."""
        if not (self._unconfirmed or self._starts):
            return effects
        due: list[Effect] = []
        for effect in effects:
            match effect:
                case StartStep(step):
                    self._starts[step.node_id] = effect
                    continue
                case StopStep(key) | ReleaseStep(key):
                    self._starts.pop(key.node_id, None)
                case ReleaseLocks(holder):
                    self._unconfirmed.discard(holder)
            due.append(effect)
        if not self._unconfirmed:
            due += self._starts.values()
            self._starts = {}
        return due
