"""The agent under test. It knows nothing of the tests."""

from agent_reach import Client


def deploy(version: str, patience: str = "10m") -> bool:
    with Client() as reach:
        outcome = reach.ask(
            "ada", f"Deploy {version}?", escalate_after=patience, escalate_to=["bo"]
        )
        if outcome.approved:
            reach.notify("ada", f"{version} is live.")
        return outcome.approved
