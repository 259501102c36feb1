"""The adapter in docs/adapters.md, installed by entry point, passes the contract."""

import re
from pathlib import Path

import pytest
from support.contract import AdapterContract, HttpHarness
from support.fake_http import Reply

GUIDE = (Path(__file__).parents[2] / "docs" / "adapters.md").read_text(encoding="utf-8")


class FakePager(HttpHarness):
    address = "ada"
    secrets = ("pager-key",)

    @property
    def settings(self):
        return {"adapter": "pager", "api_key": "pager-key", "base_url": self.url}

    def respond(self, request):
        return Reply(201, {"id": "1"})

    def text_of(self, request):
        return request.json["text"]


class TestTheGuidesAdapter(AdapterContract):
    @pytest.fixture
    def harness(self, tmp_path, monkeypatch):
        (tmp_path / "reach_pager.py").write_text(re.search(r"```python\n(.*?)```", GUIDE, re.S)[1])
        group, name, target = re.search(r'entry-points\."(.+)"]\n(\w+) = "(.+)"', GUIDE).groups()
        info = tmp_path / "reach_pager-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: reach-pager\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[{group}]\n{name} = {target}\n")
        monkeypatch.syspath_prepend(tmp_path)
        with FakePager() as fake:
            yield fake
