"""The rows of the table: which figures are compared, and how far apart they may be."""

from collections.abc import Callable

from msgspec import Struct, structs

from benchmarks.trials import Trial

# On one machine, for both Tiphys and `xargs -P`.
PROCESSES = 8
_HELD = "held pods"
_RATE = "pods a second"  # Or steps, where they share pods.


class Figure(Struct, frozen=True):
    trial: Trial
    name: str
    less: Trial | None = None  # The same figure of this trial is taken off.

    @property
    def trials(self) -> list[Trial]:
        return [self.trial, self.less] if self.less else [self.trial]


class Line(Struct, frozen=True):
    """The bound is on the ratio to `reference`, or on the figure itself if there is none."""

    label: str
    figure: Figure
    reference: Figure | None = None
    reference_label: str = ""
    at_most: float | None = None
    at_least: float | None = None
    argo_trial: Trial | None = None  # It is shown beside the others.

    @property
    def argo(self) -> Figure | None:
        return Figure(self.argo_trial, self.figure.name) if self.argo_trial else None

    @property
    def figures(self) -> list[Figure]:
        return [each for each in (self.reference, self.figure, self.argo) if each]


def _against_bare(label: str, trial: Trial, name: str, **bound: float) -> Line:
    bare = Figure(structs.replace(trial, subject="bare", outputs=False, work=""), name)
    return Line(label, Figure(trial, name), bare, "bare pods", argo_trial=trial.of("argo"), **bound)


def _against_held(label: str, trial: Trial, name: str, **bound: float) -> Line:
    held = Figure(trial.of("held"), name)
    return Line(label, Figure(trial, name), held, _HELD, argo_trial=trial.of("argo"), **bound)


def _against_argo(label: str, trial: Trial, name: str, **bound: float) -> Line:
    return Line(label, Figure(trial, name), Figure(trial.of("argo"), name), "tuned Argo", **bound)


def _against(label: str, name: str, trial: Trial, other: Trial, what: str, **bound: float) -> Line:
    return Line(label, Figure(trial, name), Figure(other, name), what, **bound)


def _growth(small: Trial, large: Trial, *, has_target: bool) -> list[Line]:
    times, memory = ({"at_most": 12.0}, {"at_most": 300.0}) if has_target else ({}, {})
    label = f"instant: fan-out {large.size}, {'with' if large.offload else 'no'} offload"
    smaller = f"fan-out {small.size}"
    return [
        _against(label, "seconds", large, small, smaller, **times),
        _against(label, "MB written", large, small, smaller, **times),
        Line(label, Figure(large, "peak MB"), **memory),
    ]


def _worker_rows(
    sized: Callable[[int], int], real_chain: Trial, real_fan: Trial
) -> dict[str, list[Line]]:
    """Pods have the same rate however many there are, so the smaller loads stand for them."""
    chain = Trial("real", "chain", sized(200), reuse=True)
    fan = Trial("real", "fan-out", sized(2000), parallelism=20, reuse=True)
    with_outputs = structs.replace(fan, outputs=True)
    http_chain = Trial("real", "chain", sized(100), work="http")
    http_fan = Trial("real", "fan-out", sized(1000), work="http")

    def against_pods(what: str, trial: Trial, pods: Trial, at_least: float) -> list[Line]:
        label = f"real: {trial.shape} {trial.size} with {what}"
        bare = Figure(structs.replace(pods, subject="bare", outputs=False, work=""), _RATE)
        argo = pods.of("argo")
        return [
            Line(label, Figure(trial, _RATE), bare, "bare pods", at_least=at_least, argo_trial=argo)
        ]

    def growth(small: Trial) -> list[Line]:
        large = structs.replace(small, size=sized(20_000))
        label = (
            f"real: fan-out {large.size} with reuse, {'with' if small.offload else 'no'} offload"
        )
        return [_against(label, _RATE, large, small, f"fan-out {small.size}", at_least=0.67)]

    def of_containers(count: int) -> Line:
        """What the containers that saving needs cost by themselves."""
        bare = real_fan.of("bare")
        label = f"real: {bare.size} bare pods of {count} containers"
        return _against(label, _RATE, structs.replace(bare, containers=count), bare, "bare pods")

    artifact, logs = (structs.replace(real_fan, work=work) for work in ("artifact", "logs"))
    label = f"real: fan-out {fan.size} with reuse and outputs"
    return {
        "reuse-chain": against_pods("reuse", chain, real_chain, 30),
        "reuse-fan-out": against_pods("reuse", fan, real_fan, 30),
        "reuse-outputs": [_against(label, _RATE, with_outputs, fan, "no outputs", at_least=0.8)],
        "reuse-artifact": against_pods(
            "reuse and an artifact", structs.replace(fan, work="artifact"), artifact, 10
        ),
        "reuse-growth": growth(fan),
        "reuse-growth-offload": growth(structs.replace(fan, offload=True)),
        "http": [
            _against_argo(f"real: http {each.shape} {each.size}", each, _RATE, at_least=2)
            for each in (http_chain, http_fan)
        ],
        "real-artifact": against_pods("an artifact", artifact, artifact, 0.8),
        "real-logs": against_pods("archived logs", logs, logs, 0.8),
        "real-containers": [of_containers(2), of_containers(3)],
    }


def rows(*, quick: bool) -> dict[str, list[Line]]:
    """With `quick` the sizes are a twentieth, which tries the machinery but not the targets."""

    def sized(size: int) -> int:
        return max(size // 20, 2) if quick else size

    real_chain = Trial("real", "chain", sized(10))
    real_fan = Trial("real", "fan-out", sized(100), parallelism=20)
    real_outputs = structs.replace(real_fan, outputs=True)
    chain = Trial("instant", "chain", sized(200))
    fan = Trial("instant", "fan-out", sized(2000))
    huge = Trial("instant", "fan-out", sized(20_000))
    many = Trial("instant", "many", sized(2000))
    beside = Trial("instant", "beside", sized(10_000))
    start = Trial("machine", "start-up", 1)
    host = Trial("machine", "fan-out", sized(5000), "host", PROCESSES)
    few = Trial("machine", "fan-out", sized(1000), "host", PROCESSES)
    large = Trial("machine", "large", sized(100_000), "host", PROCESSES)
    rate, cpu, step = "pods a second", "controller CPU ms a pod", "ms a step"
    return {
        "real-chain": [
            _against_bare(f"real: chain {real_chain.size}", real_chain, "seconds", at_most=1.1)
        ],
        "real-fan-out": [
            _against_bare(f"real: fan-out {real_fan.size}", real_fan, rate, at_least=0.9)
        ],
        "real-outputs": [
            _against_bare(
                f"real: fan-out {real_fan.size} with outputs", real_outputs, rate, at_least=0.6
            )
        ],
        **_worker_rows(sized, real_chain, real_fan),
        "instant-chain": [
            _against_held(f"instant: chain {chain.size}", chain, "seconds", at_most=2.5)
        ],
        "instant-fan-out": [
            _against_held(f"instant: fan-out {fan.size}", fan, rate, at_least=0.6),
            _against_argo(f"instant: fan-out {fan.size}", fan, cpu, at_most=0.1),
        ],
        "instant-offload": _growth(
            structs.replace(fan, offload=True), structs.replace(huge, offload=True), has_target=True
        ),
        "instant-bare-growth": [
            _against(
                f"instant: {huge.size} bare pods",
                *("seconds", huge.of("bare"), fan.of("bare"), f"{fan.size} bare pods"),
            )
        ],
        "instant-no-offload": _growth(fan, huge, has_target=False),
        "instant-many": [
            _against_argo(f"instant: many {many.size}", many, rate, at_least=2),
            _against_argo(f"instant: many {many.size}", many, cpu, at_most=0.25),
        ],
        "instant-beside": [
            Line(
                f"instant: one step beside fan-out {beside.size}",
                Figure(beside, "ms"),
                Figure(beside, "ms alone"),
                "alone",
                at_most=5,
            )
        ],
        "machine-start-up": [
            _against("machine: one step", "ms", start, start.of("python"), "Python", at_most=6)
        ],
        "machine-fan-out": [
            _against(
                f"machine: fan-out {host.size} on the host",
                *("seconds", host, host.of("xargs"), "`xargs -P`"),
                at_most=8,
            )
        ],
        "machine-sandbox": [
            Line(
                "machine: what the sandbox adds",
                Figure(few.of("sandbox"), step, less=few),
                Figure(few.of("unshare"), step),
                "`unshare -Urm true`",
                at_most=3,
            )
        ],
        "machine-large": [
            Line(f"machine: {large.size} steps", Figure(large, name), at_most=bound)
            for name, bound in (("peak MB", 500), ("seconds of get", 2), ("seconds of why", 2))
        ],
    }
