"""Reaches that need a named person's yes first. It is asked for with an ordinary question."""

from ..domain.agents import ApprovalRule, Permissions, allows
from ..domain.lengths import fit
from ..domain.questions import Ask
from ..domain.reach import Reach
from ..domain.request import ReachRequest
from ..domain.steps import Clearance
from ..store import reaches
from .drafting import Draft
from .facts import Facts

REASON = "approval"

_FOR_A_BROADCAST = (
    "This is one message of a broadcast to {:,} recipients, each with their own data."
    " Your answer holds for all of them who need it."
)


def question_for(permissions: Permissions, drafted: Draft, among: int = 1) -> ReachRequest | None:
    """Where several rules apply, each of their approvers must agree.

    `among` is the size of the broadcast that the draft stands for.
    """
    rules = [each for each in permissions.approvals if _applies(each, drafted)]
    if not rules or drafted.content is None:
        return None
    reach, content = drafted.reach, drafted.content
    approvers = sorted({each.approver for each in rules})
    lines = [
        f"The agent {reach.agent} wants to send this to {', '.join(sorted(drafted.people))}"
        f" by {' or '.join(sorted(drafted.channels))}, at {reach.priority} priority.",
        *([_FOR_A_BROADCAST.format(among)] if among > 1 else []),
        *(f"Attached: {each.filename}" for each in reach.plan.files),
        "",
        *filter(None, [content.subject, content.text]),
    ]
    return ReachRequest(
        subject=f"May {reach.agent} send this message?",
        text=fit("\n".join(lines), 100_000, "characters"),
        ask=Ask(type="approval", approvers=approvers, quorum=len(approvers)),
        priority=reach.priority,
        ttl=min(each.timeout for each in rules),
        trace_id=reach.trace_id,
        metadata={"approval_for": reach.broadcast_id or reach.id},
    )


async def clearance(facts: Facts, question_id: str) -> Clearance | None:
    """None while the question is open."""
    question = await reaches.load(facts.session, question_id)
    if question and not question.done:
        return None
    if question and is_approved(question):
        return Clearance()
    if question and question.answer and question.answer.value is False:
        return Clearance("approval_refused", f"{question.answer.user_id} refused it")
    return Clearance("approval_missing", "it was not approved in time")


def is_approved(question: Reach) -> bool:
    answers = question.progress.answers
    return question.answer is not None and all(
        each.value is True and each.can_gate for each in answers
    )


def _applies(rule: ApprovalRule, drafted: Draft) -> bool:
    reach = drafted.reach
    return (
        any(allows(rule.channels, each) for each in drafted.channels)
        and any(allows(rule.people, each) for each in drafted.people)
        and allows(rule.templates, reach.template_id)
        and allows(rule.categories, reach.category)
        and (rule.priorities is None or reach.priority in rule.priorities)
    )
