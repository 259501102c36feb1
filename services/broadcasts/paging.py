"""Gives the next of a broadcast's audience their messages, in one transaction."""

from dataclasses import dataclass, field, replace
from datetime import timedelta

from ...domain.agents import SYSTEM, Permissions
from ...domain.broadcasts import Member, StoredBroadcast, unaddressed
from ...domain.errors import Invalid, RateLimited, Refusal
from ...domain.limits import Hold, Meter
from ...domain.reach import Reach
from ...domain.request import ReachRequest
from ...domain.steps import Step
from ...store import broadcasts, controls, meters, reaches
from ...store.session import Transaction
from .. import accepting, approvals, drafting, gate, selection
from ..drafting import Draft, Origin
from ..facts import Facts
from ..hub import Hub
from ..providers import Provider
from ..recording import record_many
from .batching import Underway, plan

_PROVIDER_HOLDS = (*gate.OUTAGE_HOLDS, "rate_limit", "ramp_up")
_MOST_HELD = 50
"""With so many waiting for a provider, further recipients would only join them."""
_LOOK_AGAIN = timedelta(seconds=10)
_SAY_LITTLE = ("no_address", "inbox_unused")


@dataclass
class Page:
    opened: list[Underway] = field(default_factory=list)
    hold: Hold | None = None
    """What keeps the next page back."""
    last: bool = False
    """There is no next page for now, however long one waited."""
    rationed: dict[str, Provider] = field(default_factory=dict)
    """The providers with a rate that it draws on."""


@dataclass
class _Entry:
    position: int
    member: Member
    request: ReachRequest
    drafted: Draft
    refusal: Refusal | None = None


async def open_page(hub: Hub, broadcast_id: str, *, providers_in_doubt: bool) -> Page:
    async with hub.db.write() as tx:
        broadcast = await broadcasts.load(tx, broadcast_id, lock=True)
        if not broadcast or broadcast.state != "running":
            return Page(last=True)
        facts = Facts(hub, tx)
        size = broadcast.allowed_by_rate(facts.now, hub.settings.broadcasts.page_size)
        if not (members := await broadcasts.next_in_queue(tx, broadcast_id, max(size, 1))):
            return Page(last=True)
        if hold := await _hold(facts, broadcast, providers_in_doubt):
            return Page(hold=hold)
        permissions = (await controls.bearing_on(tx, broadcast.agent)).permissions(broadcast.agent)
        page = await _Opening(tx, facts, broadcast, permissions).open(members)
        broadcast.spend_rate(facts.now, len(page.opened))
        broadcast.waiting_reason = broadcast.waiting_until = None
        broadcast.due_at = facts.now + 2 * hub.settings.delivery.lease
        await broadcasts.save(tx, broadcast)
        return page


async def adopt(hub: Hub, message_ids: list[str]) -> list[Underway]:
    """Takes up messages that an earlier turn opened."""
    async with hub.db.write() as tx:
        facts, found = Facts(hub, tx), await reaches.load_many(tx, message_ids, lock=True)
        adopted = [Underway(each, await plan(tx, facts, each)) for each in found]
        await record_many(hub, tx, found, facts.now)
    return adopted


async def refill(hub: Hub, providers: list[Provider]) -> Hold | None:
    """Until each of them can take one more."""
    async with hub.db.read() as session:
        now = Facts(hub, session).now
        holds = [
            (await meters.read(session, each.meter, now)).hold(each.settings, now, in_line=True)
            for each in providers
        ]
    short = [each for each in holds if each and each.reason == "rate_limit"]
    return max(short, key=lambda each: each.until, default=None)


async def _hold(facts: Facts, broadcast: StoredBroadcast, providers_in_doubt: bool) -> Hold | None:
    session, now = facts.session, facts.now
    if now < broadcast.not_before:
        return Hold("scheduled", broadcast.not_before)
    question = await reaches.load(session, broadcast.awaits) if broadcast.awaits else None
    if question and not question.done:
        return Hold(approvals.REASON, max(question.expires_at, now + _LOOK_AGAIN))
    broadcast.awaits = None
    if not broadcast.allowed_by_rate(now, 1):
        return Hold("rate", broadcast.next_at)
    if providers_in_doubt:
        held = await broadcasts.held(session, broadcast.id, _PROVIDER_HOLDS, _MOST_HELD)
        if len(held) == _MOST_HELD:
            return Hold(held[0]["waiting_reason"], now + _LOOK_AGAIN)
    return None


class _Opening:
    """One page. It ends early at a recipient who must wait, and they stay in the queue."""

    def __init__(
        self, tx: Transaction, facts: Facts, broadcast: StoredBroadcast, permissions: Permissions
    ) -> None:
        self._tx, self._facts, self._broadcast = tx, facts, broadcast
        self._permissions = permissions
        self._shared = unaddressed(broadcast.script.message)
        self._origin = Origin(
            broadcast_id=broadcast.id,
            template_revision=broadcast.script.template_revision,
            files=broadcast.script.files,
        )
        self._page = Page()
        self._allowance: Meter | None = None
        self._forecasts: dict[str, Meter] = {}
        """What providers' meters will say once the page is sent."""

    async def open(self, members: dict[int, Member]) -> Page:
        tx, facts, page = self._tx, self._facts, self._page
        retried = [each.replay_of for each in members.values() if each.replay_of]
        dead = {each.id: each for each in await reaches.load_many(tx, retried, lock=True)}
        await facts.load_users([each.user_id for each in members.values() if each.user_id])
        entries = [await self._draft(position, each) for position, each in members.items()]
        await self._look_ahead([each.drafted.reach for each in entries if not each.refusal])
        if self._permissions.allowance.limited:
            self._allowance = await meters.take(tx, f"agent:{self._broadcast.agent}", facts.now)

        for entry in entries:
            reach, first = entry.drafted.reach, dead.get(entry.member.replay_of or "")
            if reach.replay_of and not (first and first.dead_letter == "open"):
                reach.replay_of = None
                reach.close(
                    "canceled", "already_replayed", "it was dealt with meanwhile", facts.now
                )
            elif hold := await self._admit(entry):
                page.hold = hold
                break
            elif first:
                first.dead_letter = "replayed"
                first.note("dead_letter.replayed", by=reach.agent, replay_id=reach.id)
            page.opened.append(Underway(reach, step := await self._first_step(entry)))
            if await self._uses_up_a_provider(step):
                break

        if page.opened:
            await broadcasts.dequeue(tx, self._broadcast.id, entries[len(page.opened) - 1].position)
        if self._allowance:
            await meters.save(tx, self._allowance)
        changed = [*dead.values(), *(each.reach for each in page.opened)]
        await record_many(facts.hub, tx, changed, facts.now)
        return page

    async def _draft(self, position: int, member: Member) -> _Entry:
        facts, agent = self._facts, self._broadcast.agent
        request, origin = member.request(self._shared), self._origin
        template = await facts.template(request.template_id, origin.template_revision)
        if member.replay_of:
            origin = replace(origin, replay_of=member.replay_of)
        try:
            if not (member.user_id or member.to):
                raise Invalid("no_recipient", "the row has no user id and no address")
            drafting.check_permissions(self._permissions, request)
            drafted = await drafting.outline(facts, agent, request, origin, template)
            return _Entry(position, member, request, drafted)
        except Refusal as refusal:
            blank = Draft(drafting.blank(facts, agent, request, origin, template), {})
            return _Entry(position, member, request, blank, refusal)

    async def _look_ahead(self, drafts: list[Reach]) -> None:
        wanted = []
        for recipient in (each.plan.waves[0][0] for each in drafts):
            addresses = selection.addresses_of(recipient, await self._facts.user(recipient.user_id))
            wanted += [(recipient.user_id, *each) for each in addresses.items()]
        await gate.look_ahead(self._facts, wanted)

    async def _admit(self, entry: _Entry) -> Hold | None:
        """Applies the agent's own rules. A refusal is this recipient's outcome."""
        facts, permissions = self._facts, self._permissions
        if entry.refusal:
            return None
        try:
            if permissions.approvals or entry.request.escalate_after:
                await drafting.rank(facts, entry.drafted, entry.request)
            if self._allowance:
                accepting.check_allowance(self._allowance, permissions.allowance, facts.now)
            return await self._approval(entry.drafted) if permissions.approvals else None
        except RateLimited as limited:
            if limited.code == "agent_rate" and limited.retry_after:
                return Hold(limited.code, facts.now + limited.retry_after)
            entry.refusal = limited
        except Refusal as refusal:
            entry.refusal = refusal
        return None

    async def _approval(self, drafted: Draft) -> Hold | None:
        """The same approvers are asked once for the whole broadcast."""
        facts, broadcast = self._facts, self._broadcast
        await drafting.word(facts, drafted)
        question = approvals.question_for(self._permissions, drafted, among=broadcast.total)
        if not (question and question.ask):
            return None
        approvers = "\n".join(question.ask.approvers or ())
        if answered := broadcast.approvals.get(approvers):
            approvals.hold_for(drafted, question.ask, answered)
            return None
        origin = approvals.origin_for(drafted)
        asked = await accepting.accept_within(facts.hub, self._tx, SYSTEM, question, origin)
        broadcast.approvals[approvers] = broadcast.awaits = asked.id
        return Hold(approvals.REASON, asked.expires_at)

    async def _first_step(self, entry: _Entry) -> Step:
        facts, reach, refusal = self._facts, entry.drafted.reach, entry.refusal
        reach.note("message.accepted", kind=reach.kind, replay_of=reach.replay_of)
        if refusal and not reach.done:
            reach.close("failed", refusal.code, refusal.detail, facts.now)
        elif ttl := self._shared.ttl:
            reach.expires_at = self._broadcast.not_before + ttl
        step = await plan(self._tx, facts, reach)
        if reach.result in ("failed", "expired") and not reach.deliveries:
            _explain(reach, entry.member)
        elif self._allowance and not reach.done:
            self._allowance.spend(self._permissions.allowance, facts.now)
        return step

    async def _uses_up_a_provider(self, step: Step) -> bool:
        """Then the rest are better off in the queue than each on a timer of their own."""
        facts, used_up = self._facts, False
        for send in step.sends:
            provider = facts.hub.providers.get(send.provider)
            if provider and provider.settings.rate:
                if provider.name not in self._forecasts:
                    meter = await meters.read(self._tx, provider.meter, facts.now)
                    self._forecasts[provider.name] = meter
                    self._page.rationed[provider.name] = provider
                forecast = self._forecasts[provider.name]
                forecast.spend(provider.settings, facts.now)
                used_up |= forecast.hold(provider.settings, facts.now) is not None
        return used_up


def _explain(reach: Reach, member: Member) -> None:
    """With no delivery to show whom it was for, its reason does. Its cause names the rule."""
    reach.reason = f"{member.describe()}: {reach.reason}"
    codes = [each.code for ranking in reach.progress.selections for each in ranking.excluded]
    reach.cause = next((each for each in codes if each not in _SAY_LITTLE), reach.cause)
    if reach.cause == "opted_out":  # Their choice is no fault for an operator to mend.
        reach.dead_letter = "dismissed"
