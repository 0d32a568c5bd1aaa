"""How a process looks for garbage, and gives memory back."""

import atexit
import gc

GIVING_BACK_SECONDS = 5


def tune_for_command() -> None:
    """Imports and large workflows make many objects that live long, and few cycles."""
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)  # Or a tenth of a short command goes on a last search for garbage.


def tune_for_long_run() -> None:
    """What finished work leaves must not pile up. Call it once the imports are done."""
    import threading

    gc.freeze()  # Each search stops the probes too, so it should not go through the modules.
    gc.set_threshold(5000, 5, 5)
    threading.Thread(target=_give_back, name="memory", daemon=True).start()


def _give_back() -> None:
    """Unless it is asked, glibc keeps all freed memory that lies below a block in use."""
    import ctypes
    import time

    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        while True:
            time.sleep(GIVING_BACK_SECONDS)
            trim(ctypes.c_size_t(0))
