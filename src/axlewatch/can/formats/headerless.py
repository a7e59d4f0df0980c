"""Tables without a header, which research data sets use."""

import re
from collections.abc import Iterator, Sequence

from axlewatch.can.formats.layout import BITS, BUS, BYTES, HEX, ID, IS_REMOTE, LENGTH, SKIP, TIME, Layout
from axlewatch.can.formats.options import Reading

# Timestamp:   0.000224   ID: 0329    000    DLC: 8    d7 a7 7f 8c 11 2f 00 10
_HCRL_TEXT = re.compile(r"\s*timestamp:\s+\S+\s+id:", re.IGNORECASE)
# 1497283796.807994    0140    000    8    83 03 20 fc dd 00 00 00
_CRYSYS_TEXT = re.compile(r"\s*\d+[.,]\d+\s+\w+\s+[01]00\s+\d")
_BITS = re.compile(r'[,;\t|][ "]*(?:[01]{8})+\b')
# With no header to name the unit, only a fraction shows that the first column is seconds.
_TIME_THEN_SEPARATOR = re.compile(r'[ "]*(?:[\d: -]+\.\d+(?:[eE][+-]?\d+)?|\d+,\d+(?=[;\t|"]))[ "]*([,;\t|])(?!0x)')


def layouts(head: Sequence[str], reading: Reading) -> Iterator[Layout]:
    if any(map(_HCRL_TEXT.match, head)):
        yield Layout("HCRL text", (SKIP, TIME, SKIP, ID, IS_REMOTE, SKIP, LENGTH, BYTES))
    if any(map(_CRYSYS_TEXT.match, head)):
        yield Layout("CrySyS text", (TIME, ID, IS_REMOTE, LENGTH, BYTES))
    for separator in sorted({match[1] for match in map(_TIME_THEN_SEPARATOR.match, head) if match}):
        # 1478198377.184899,0350,8,05,20,04,68,77,00,00,3e,R
        yield Layout("HCRL CSV", (TIME, ID, LENGTH, BYTES), separator)
        # 1513920093.615172,0260,8,19 21 22 30 08 8e 6d 3a,R
        yield Layout("HCRL CSV", (TIME, ID, LENGTH, HEX), separator)
        # 1573221117.139279,can0,1B1,2,0110001100101000
        if any(map(_BITS.search, head)):  # else rows of other tables would pass for empty frames
            yield Layout("ReCAN CSV", (TIME, BUS, ID, LENGTH, BITS), separator)
