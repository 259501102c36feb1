"""The schema, one module to an area. Importing this package declares all of it."""

from . import directory, reaches
from .base import metadata

__all__ = ["directory", "metadata", "reaches"]
