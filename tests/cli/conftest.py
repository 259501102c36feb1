import pytest
from support.command import Command


@pytest.fixture
def reach(server):
    """The command, as the admin of the shared server."""
    return Command(server)
