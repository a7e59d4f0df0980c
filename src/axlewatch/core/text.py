"""Text that is safe to show, and plain tables of it."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]


def printable(text: str) -> str:
    """File names can hold line breaks and terminal escapes."""
    return text if text.isprintable() else ascii(text)[1:-1]


def spreadsheet_text(text: str) -> str:
    return f"'{printable(text)}" if text.startswith(("=", "+", "-", "@")) else printable(text)
