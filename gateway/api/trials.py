"""Trying one provider."""

from ...domain.message import Message
from ...domain.request import ReachRequest
from ...services import messages, trials
from .routing import UPLOAD, IdempotencyKey, NameInPath, TheCaller, TheHub, api_router

router = api_router("operating")


@router.post("/providers/{provider}/test", status_code=202, openapi_extra=UPLOAD)
async def test_provider(
    hub: TheHub,
    caller: TheCaller,
    provider: NameInPath,
    request: ReachRequest,
    idempotency_key: IdempotencyKey = None,
) -> Message:
    """Sends a message on this provider's channel, through it and no other."""
    reach = await trials.send_through(hub, caller, provider, request, idempotency_key)
    return await messages.view(hub, caller, reach)
