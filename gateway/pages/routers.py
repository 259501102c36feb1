"""Every route that a recipient uses."""

from . import answering, files, preferences, viewing

PAGES = [answering.router, viewing.router, preferences.router, files.router]
