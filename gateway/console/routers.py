"""Every page of the console."""

from . import access, editing, log, missing, overview, people, reaches, switches, tasks

CONSOLE = [
    each.router
    for each in (access, overview, reaches, log, tasks, switches, editing, people, missing)
]
