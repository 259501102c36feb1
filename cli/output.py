"""Tables for people and JSON for programs. No text is ever read as markup or terminal escapes."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.table import Table
    from rich.text import Text

# Control characters but for newline and tab, marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNBOUNDED = 10_000


def printable(text: str) -> str:
    """Spells out what would steer a terminal."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def spelled(value: object) -> str:
    """A value as people read it."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case datetime():
            return value.astimezone().strftime("%Y-%m-%d %H:%M:%S")
        case float():
            return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"
        case Mapping():
            return ", ".join(f"{name}={spelled(each)}" for name, each in value.items())
        case list() | tuple():
            return ", ".join(map(spelled, value))
    return str(value)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    """For the person at the terminal, never for the program that reads the output."""
    print(printable(text), file=sys.stderr, flush=True)


def show_json(value: Any) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value), indent=2), flush=True)


def show_table(columns: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str) -> None:
    """Columns that are blank in every row are left out."""
    from rich.table import Table

    cells = [[_cell(value) for value in row] for row in rows]
    if not cells:
        return note(empty)
    used = [index for index in range(len(columns)) if any(row[index] for row in cells)]
    table = Table(box=None, pad_edge=False, header_style="bold")
    for index in used:
        # The first column holds the id, which must stay whole to be copied.
        table.add_column(columns[index].upper(), overflow="fold", no_wrap=index == 0)
    for row in cells:
        table.add_row(*(row[index] for index in used))
    return _show(table)


def show_fields(fields: Mapping[str, object]) -> None:
    """One record. Blank fields are left out."""
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in fields.items():
        if cell := _cell(value):
            table.add_row(_cell(name), cell)
    _show(table)


def _cell(value: object) -> "Text":
    from rich.text import Text

    return Text(printable(spelled(value)))


def _show(table: "Table") -> None:
    from rich.console import Console

    if sys.stdout.isatty():
        Console().print(table)
        return
    # In a pipe nothing is wrapped, so that grep finds whole ids.
    console = Console(width=_UNBOUNDED, color_system=None)
    for line in console.render_lines(table, pad=False):
        print("".join(segment.text for segment in line).rstrip())
    sys.stdout.flush()
