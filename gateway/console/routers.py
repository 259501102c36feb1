"""Every page of the console."""

from . import access, editing, overview, reaches, switches

CONSOLE = [each.router for each in (access, overview, reaches, switches, editing)]
