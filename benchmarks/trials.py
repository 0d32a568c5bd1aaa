"""What can be measured: one load, given to one subject, in one place."""

from typing import Literal

from msgspec import Struct, structs

Place = Literal["real", "instant", "machine"]
Sample = dict[str, float]  # What one run of a trial gave, by the name of the figure.


class Trial(Struct, frozen=True):
    place: Place  # A lab with a real node, a lab whose pods end at once, or no cluster.
    shape: str
    size: int
    subject: str = "tiphys"
    parallelism: int = 300
    outputs: bool = False
    offload: bool = False
    reuse: bool = False
    work: Literal["", "artifact", "logs", "http"] = ""  # What a step does, if more than `true`.
    containers: int = 1  # Of a bare pod. The second runs beside the first, and the third before it.

    def of(self, subject: str) -> "Trial":
        return structs.replace(self, subject=subject)

    @property
    def has_controller(self) -> bool:
        return self.subject not in ("bare", "held")

    @property
    def name(self) -> str:
        extras = [word for word in ("outputs", "offload", "reuse") if getattr(self, word)]
        extras += [self.work] if self.work else []
        extras += [f"{self.containers} containers"] if self.containers > 1 else []
        return " ".join([self.place, self.shape, str(self.size), *extras, self.subject])


class TrialFailed(Exception):
    """No figure came of it."""
