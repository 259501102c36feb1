"""Test an agent against a real server, with captured channels and scripted people.

In `conftest.py`: `pytest_plugins = ["agent_reach.testing"]`. Then take the `reach` fixture.
"""

from importlib.util import find_spec

from .channels import Captured
from .people import Person
from .server import ReachServer

if find_spec("pytest"):  # `ReachServer` by itself also serves scripts and unittest.
    from .fixtures import reach, reach_settings, reach_temporal_address

__all__ = ["Captured", "Person", "ReachServer", "reach", "reach_settings", "reach_temporal_address"]
