"""Whom `v2x scan` convicts in VeReMi, VeReMiAP and the field logs."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from axlewatch.evaluation.experiments import Setup
from axlewatch.evaluation.v2x_labels import HONEST_LOGS, labelled_logs
from axlewatch.pipeline.v2x.court import Court
from axlewatch.pipeline.v2x.scanning import scan_logs
from axlewatch.trust.options import Trust
from axlewatch.trust.rules import PRESETS
from axlewatch.v2x.messages import sender_text

_WELL_HEARD = 10  # falsified messages at one receiver


def on_recorded_logs(setup: Setup) -> list[dict[str, Any]]:
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for path in (path for pattern in ("veremi/*", *HONEST_LOGS) for path in setup.files(f"v2x/{pattern}")):
        logs, heard, liars, well_heard = list(labelled_logs(path, [])), set[str](), set[str](), set[str]()
        for log, labels in logs:
            senders = np.array([sender_text(code, log.names) for code in log.messages["sender"].tolist()], str)
            heard.update(senders.tolist())
            liars.update(senders[labels != 0].tolist())
            well_heard.update(
                name for name, lies in Counter(senders[labels > 0].tolist()).items() if lies >= _WELL_HEARD
            )
        for preset in PRESETS:
            result = scan_logs((log for log, _ in logs), None, False, Court(Trust(preset)))
            convicted, named = set(result.convicted), {each.ids[0] for each in result.misbehaviour}
            groups = {"honest": heard - liars, "honest_convicted": convicted - liars, "honest_named": named - liars}
            groups |= {"attackers": well_heard, "attackers_convicted": well_heard & convicted}
            data = path.parent.name if path.parent.name.startswith("veremi") else "field logs"
            totals[data, preset].update({name: len(group) for name, group in groups.items()})
    return [{"data": data, "preset": preset, **counts} for (data, preset), counts in totals.items()]
