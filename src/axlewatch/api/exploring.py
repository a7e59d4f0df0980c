"""`explore`"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from axlewatch.can.baseline import Baseline
from axlewatch.can.formats.options import EVERYTHING, Reading
from axlewatch.can.storage import load_model
from axlewatch.core.errors import InputError, require_positive
from axlewatch.core.files import PathLike
from axlewatch.core.stopping import until
from axlewatch.outputs.explorer.routes import explorer_routes
from axlewatch.outputs.explorer.subject import demo_subject, own_subject
from axlewatch.outputs.web.server import serving
from axlewatch.pipeline.learning import Capture
from axlewatch.pipeline.scanning import peek
from axlewatch.pipeline.sources import Log, Sources

_MOST_FRAMES = 400_000


def explore(
    log: Log | None = None,
    model: PathLike | Baseline | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8753,
    duration: float | None = None,
    reading: Reading = EVERYTHING,
    on_ready: Callable[[str], object] = print,
    stop: threading.Event | None = None,
) -> None:
    """Serve the explainer, on the demo car or on the start of an attack-free `log`. `on_ready` gets its address.

    It returns when `stop` is set, after `duration`, or on Ctrl-C.
    """
    require_positive(duration=duration)
    if log is None and model is not None:
        raise InputError("a model goes with a log of its car")
    if log is None:
        subject = demo_subject()
    else:
        [capture] = (
            Capture(each.name, peek(each.batches, _MOST_FRAMES)[0]) for each in islice(Sources(log, reading), 1)
        )
        subject = own_subject(capture, model if isinstance(model, Baseline | None) else load_model(model))
    with explorer_routes(subject) as routes, serving(routes, host, port) as address, suppress(KeyboardInterrupt):
        is_over = until(duration, stop)
        on_ready(address)
        while not is_over():
            time.sleep(0.1)
