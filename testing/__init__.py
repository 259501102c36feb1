"""Test an agent against a real server, with captured channels and scripted people.

In `conftest.py`: `pytest_plugins = ["agent_reach.testing"]`. Then take the `reach` fixture.
"""

from .channels import Captured
from .fixtures import reach, reach_settings, reach_temporal_address
from .people import Person
from .server import ReachServer

__all__ = ["Captured", "Person", "ReachServer", "reach", "reach_settings", "reach_temporal_address"]
