"""Every route that a recipient uses."""

from . import answering, files, inbox, preferences, viewing

PAGES = [answering.router, viewing.router, preferences.router, inbox.router, files.router]
