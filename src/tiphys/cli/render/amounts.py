"""Times, CPUs and memory as the report and the diff show them. What is not known is a dash."""

from tiphys.results.steps import Cost

UNKNOWN = "-"


def seconds(amount: float | None) -> str:
    if amount is None:
        return UNKNOWN
    if amount >= 3600:
        return f"{amount // 3600:.0f}h {amount % 3600 // 60:02.0f}m"
    if amount >= 100:
        return f"{amount // 60:.0f}m {amount % 60 // 1:02.0f}s"
    # A whole number is what a node's own times give, and has no digits to add.
    digits = 0 if amount == int(amount) else 1 if amount >= 10 else 2 if amount >= 0.01 else 3
    return f"{amount:.{digits}f}s"


def memory(size: int | None) -> str:
    """In Kubernetes' units, so that it can be pasted into a request."""
    if size is None:
        return UNKNOWN
    unit, scale = ("Gi", 1 << 30) if size >= 1 << 30 else ("Mi", 1 << 20)
    return f"{size / scale:.{1 if size < 10 * scale else 0}f}".removesuffix(".0") + unit


def peak(cost: Cost) -> str:
    below = cost.memory_below_bytes
    return f"<{memory(below)}" if below else memory(cost.peak_memory_bytes)


def cpus(amount: float | None) -> str:
    return UNKNOWN if amount is None else f"{round(amount, 3):g}"


def cpus_used(cost: Cost) -> float | None:
    """On average, over the step's time."""
    is_known = cost.cpu_seconds is not None and cost.seconds
    return round((cost.cpu_seconds or 0) / (cost.seconds or 1), 2) if is_known else None
