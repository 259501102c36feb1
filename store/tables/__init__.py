"""The schema, one module to an area. Importing this package declares all of it."""

from . import console, directory, inbound, reaches, tasks
from .base import metadata

__all__ = ["console", "directory", "inbound", "metadata", "reaches", "tasks"]
