"""A recipient's side of a test: the links in what they were sent."""

import html
import re

import httpx

nobody = httpx.Client(timeout=60)
"""Holds no API key."""


def link(server, message_id, purpose="respond", delivery=0):
    """A delivery's link, once it has gone out."""

    def went_out(message):
        return [each for each in message["deliveries"][delivery:] if each["status"] != "PENDING"]

    sent = went_out(server.when(message_id, went_out))[0]
    return server.hub.links.url(purpose, sent["delivery_id"])


def ask(server, question="approval", **request):
    """Mails a question to a new user. Gives the message id and the answer link."""
    request.setdefault("text", "Ship it?")
    if "user_id" not in request:
        request["user_id"] = server.user(name="Ada")["user_id"]
    question = {"type": question} if isinstance(question, str) else question
    message_id = server.reach(ask=question, **request)
    return message_id, link(server, message_id)


def words_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.text)).split())
