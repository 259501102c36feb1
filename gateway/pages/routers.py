"""Every route that a recipient uses."""

from . import answering, chat, files, inbox, preferences, viewing

PAGES = [
    answering.router,
    viewing.router,
    preferences.router,
    inbox.router,
    chat.router,
    files.router,
]
