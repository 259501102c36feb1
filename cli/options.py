"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
Config = Annotated[
    Path | None, Option("--config", "-c", help="The settings. Default: reach.toml, if it exists.")
]
Data = Annotated[Path | None, Option("--data", help="The folder for the database and secrets.")]
Port = Annotated[int | None, Option("--port", min=0, max=65535, help="0 takes any free port.")]
