"""Keys, permissions and switches: the operator's routes."""

from typing import Annotated, Literal

from fastapi import Body, Query

from ...domain.agents import Agent, Key, KeyRequest, Me, NewKey, Permissions
from ...domain.controls import EVERYTHING, Control, KillSwitch, ProviderStatus, Rollout
from ...domain.refusals import RefusalFilter, RefusalRecord
from ...domain.types import Page
from ...services import keys, operating, refusals
from .routing import IdInPath, NameInPath, TheCaller, TheHub, api_router

router = api_router("operating")

Switchable = Literal["agent", "channel", "provider"]
Switch = Annotated[KillSwitch, Body(default_factory=KillSwitch)]


@router.get("/me")
async def get_me(hub: TheHub, caller: TheCaller) -> Me:
    return keys.me(hub, caller)


@router.post("/keys", status_code=201)
async def create_key(hub: TheHub, caller: TheCaller, request: KeyRequest) -> NewKey:
    return await keys.create(hub, caller, request)


@router.get("/keys")
async def list_keys(hub: TheHub, caller: TheCaller) -> Page[Key]:
    return await keys.page(hub, caller)


@router.delete("/keys/{key_id}")
async def revoke_key(hub: TheHub, caller: TheCaller, key_id: IdInPath) -> Key:
    return await keys.revoke(hub, caller, key_id)


@router.get("/agents")
async def list_agents(hub: TheHub, caller: TheCaller) -> Page[Agent]:
    return await operating.agents(hub, caller)


@router.get("/agents/{agent}")
async def get_agent(hub: TheHub, caller: TheCaller, agent: NameInPath) -> Agent:
    return await operating.agent(hub, caller, agent)


@router.put("/agents/{agent}/permissions")
async def put_permissions(
    hub: TheHub, caller: TheCaller, agent: NameInPath, permissions: Permissions
) -> Agent:
    """Replaces them whole."""
    return await operating.permit(hub, caller, agent, permissions)


@router.get("/providers")
async def list_providers(hub: TheHub, caller: TheCaller) -> Page[ProviderStatus]:
    return await operating.providers(hub, caller)


@router.post("/providers/{provider}/reset", status_code=204)
async def reset_breaker(hub: TheHub, caller: TheCaller, provider: NameInPath) -> None:
    await operating.reset_breaker(hub, caller, provider)


@router.get("/controls")
async def list_controls(hub: TheHub, caller: TheCaller) -> Page[Control]:
    """Every kill switch, rollout, permission and tripped breaker now in force."""
    return await operating.switched(hub, caller)


@router.put("/kill-switches/all", status_code=204)
async def kill_everything(hub: TheHub, caller: TheCaller, switch: Switch) -> None:
    await operating.kill(hub, caller, "all", EVERYTHING, switch)


@router.delete("/kill-switches/all", status_code=204)
async def revive_everything(hub: TheHub, caller: TheCaller) -> None:
    await operating.revive(hub, caller, "all", EVERYTHING)


@router.put("/kill-switches/{scope}/{name}", status_code=204)
async def kill(
    hub: TheHub, caller: TheCaller, scope: Switchable, name: NameInPath, switch: Switch
) -> None:
    await operating.kill(hub, caller, scope, name, switch)


@router.delete("/kill-switches/{scope}/{name}", status_code=204)
async def revive(hub: TheHub, caller: TheCaller, scope: Switchable, name: NameInPath) -> None:
    await operating.revive(hub, caller, scope, name)


@router.put("/rollouts/{scope}/{name}", status_code=204)
async def roll_out(
    hub: TheHub,
    caller: TheCaller,
    scope: Literal["agent", "provider"],
    name: NameInPath,
    rollout: Rollout,
) -> None:
    await operating.roll_out(hub, caller, scope, name, rollout)


@router.get("/refusals")
async def list_refusals(
    hub: TheHub, caller: TheCaller, wanted: Annotated[RefusalFilter, Query()]
) -> Page[RefusalRecord]:
    return await refusals.page(hub, caller, wanted)
