"""A reach's content on one channel: rendered, shortened and screened."""

from typing import Any

from ..domain.agents import SYSTEM, allows
from ..domain.digests import merge
from ..domain.errors import Forbidden
from ..domain.lengths import measure, shorten
from ..domain.reach import Reach
from ..domain.rendering import render
from ..domain.templates import Content
from ..domain.types import new_id, texts_in
from ..store import reaches
from .facts import Facts, Target

STAND_IN_DELIVERY = new_id("dl")
"""For rendering before there is a delivery: its links are as long as real ones."""


def locale_for(facts: Facts, reach: Reach, target: Target) -> str:
    own = target.user.locale if target.user else None
    return str(reach.request.get("locale") or own or facts.hub.settings.people.locale)


async def variant_for(facts: Facts, reach: Reach, target: Target) -> str | None:
    template = await facts.template(reach.template_id, reach.template_revision)
    return template.pick_variant(template.template_id, target.person) if template else None


async def content_for(
    facts: Facts, reach: Reach, target: Target, delivery_id: str = STAND_IN_DELIVERY
) -> Content:
    """Its links have no token yet. Raises Invalid if the data does not render."""
    link_base = facts.hub.links.hidden_url("confirm", delivery_id)
    locale = locale_for(facts, reach, target)
    if reach.kind == "digest":
        members = await reaches.load_many(facts.session, reach.progress.members)
        parts = [await content_for(facts, each, target, delivery_id) for each in members]
        return merge(parts, locale, link_base)
    if template := await facts.template(reach.template_id, reach.template_revision):
        content = render(
            template,
            reach.request.get("template_data", {}) | reach.progress.provided,
            channel=target.channel,
            locale=locale,
            variant=template.pick_variant(template.template_id, target.person),
            link_base=link_base,
        )
    else:
        subject = " ".join(reach.request.get("subject", "").splitlines()).strip()
        content = Content(subject=subject or None, text=reach.request["text"])
    if _too_many_segments(facts, reach, target, content):
        content.text = shorten(content.text, facts.hub.settings.content.sms_phrases)
    return content


async def overflows_sms(facts: Facts, reach: Reach, target: Target) -> bool:
    return _segment_limit(facts, reach, target) is not None and _too_many_segments(
        facts, reach, target, await content_for(facts, reach, target)
    )


def extras_for(facts: Facts, reach: Reach, channel: str) -> dict[str, Any]:
    """What else of the request goes out on this channel, beside the rendered content."""
    request = reach.request
    extras = {
        "attachments": [each.filename for each in reach.plan.files],
        "ask": request.get("ask"),
        "extension": request.get("extension", {}).get(channel),
    }
    if any(each.capabilities.structured for each in facts.providers(reach, channel)):
        extras |= {name: request.get(name) for name in ("template_data", "metadata")}
    return {name: value for name, value in extras.items() if value}


async def screen_extras(facts: Facts, reach: Reach, channel: str) -> None:
    if extras := extras_for(facts, reach, channel):
        await screen(facts, reach, Content(text="\n".join(texts_in([*extras.values()]))))


async def screen(facts: Facts, reach: Reach, content: Content) -> None:
    """Raises Forbidden, naming the rule."""
    if reach.agent == SYSTEM:
        return
    rules = facts.hub.settings.content
    if broken := rules.violation(content):
        raise Forbidden("content_blocked", f"the content breaks the rule content.{broken}")
    permitted = (await facts.controls(reach)).permissions(reach.agent).data_classes
    for name in sorted(rules.classes_in(content)) if permitted is not None else ():
        if not allows(permitted, name):
            detail = f"the content holds {name}, which permissions.data_classes does not include"
            raise Forbidden("data_class_not_permitted", detail)


def _segment_limit(facts: Facts, reach: Reach, target: Target) -> int | None:
    limits = [
        each.capabilities.max_length
        for each in facts.providers(reach, target.channel)
        if each.capabilities.length_unit == "sms_segments" and each.capabilities.max_length
    ]
    return min(limits, default=None)


def _too_many_segments(facts: Facts, reach: Reach, target: Target, content: Content) -> bool:
    limit = _segment_limit(facts, reach, target)
    text = "\n".join(filter(None, [content.subject, content.text]))
    return limit is not None and measure(text, "sms_segments") > limit
