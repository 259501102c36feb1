"""The pytest fixtures."""

from collections.abc import Iterator, Mapping
from typing import Any

import pytest

from .server import ReachServer, temporal_for_tests


@pytest.fixture(scope="session")
def reach_temporal_address() -> Iterator[str]:
    """One Temporal server for the run. Override this to use one that you already have."""
    with temporal_for_tests() as address:
        yield address


@pytest.fixture
def reach_settings() -> Mapping[str, Any]:
    """Override or parametrize this to change the server's settings, shaped as in `reach.toml`."""
    return {}


@pytest.fixture
def reach(
    reach_temporal_address: str, reach_settings: Mapping[str, Any], monkeypatch: pytest.MonkeyPatch
) -> Iterator[ReachServer]:
    """An empty server for this test. A `Client()` made during the test finds it."""
    with ReachServer(reach_settings, reach_temporal_address) as server:
        monkeypatch.setenv("REACH_URL", server.url)
        monkeypatch.setenv("REACH_API_KEY", server.api_key)
        yield server
