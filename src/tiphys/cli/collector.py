"""How often Python's garbage collector looks for cycles."""

import gc


def suit_a_command() -> None:
    """Imports and large workflows make many objects that live long, and few cycles."""
    gc.set_threshold(50_000, 20, 20)


def suit_a_service() -> None:
    """What finished workflows leave must not pile up. Call it once the imports are done."""
    gc.freeze()  # Each search stops the probes too, so it should not go through the modules.
    gc.set_threshold(5000, 5, 5)
