"""A service for Apprise's json:// URLs to post to."""

from support.contract import HttpHarness


class FakeAppriseService(HttpHarness):
    address = "ops"
    secrets = ("apprise-password", "apprise-secret-path")

    def __init__(self):
        super().__init__()
        self.service_url = f"json://bot:apprise-password@127.0.0.1:{self.port}/apprise-secret-path"
        self.settings = {"adapter": "apprise", "urls": {"ops": self.service_url}}

    def text_of(self, request):
        return request.json["message"]
