"""kill -9 while an action runs."""

import os
import sys
import threading

from support.command import started
from support.fake_http import FakeHttp, Reply
from support.fakes.webhook import FakeWebhook
from support.mail_server import MailServer
from support.processes import ReachProcess
from support.stack import config_for, unique
from support.talking import ack, action, hand_over, pull, texts, write, written
from support.waiting import eventually


class Held(FakeHttp):
    go_on = threading.Event()

    def respond(self, request):
        self.go_on.wait(120)
        return Reply(200, {"reply": "pushed"})

    def senders(self):
        return sorted(each.json["data"]["sender"] for each in list(self.requests))


def test_a_server_killed_in_mid_action_loses_nothing_and_repeats_only_the_idempotent(
    temporal_address, tmp_path
):
    with (
        MailServer() as mail,
        FakeWebhook() as hook,
        Held() as endpoint,
        ReachProcess(config_for(temporal_address, tmp_path, mail, hook)) as server,
    ):
        api, pushed = server.api, {"mode": "push", "url": endpoint.url, "timeout": "5s"}
        api.hook = hook
        job = hand_over(api, action(api, "puller"), "puller", "pulled")
        action(api, "safe", idempotent=True, retry_after=[0], **pushed)
        action(api, "risky", retry_after=[0], **pushed)
        write(api, "safe", "look it up")
        write(api, "risky", "restart it")
        eventually(lambda: len(endpoint.requests) == 2)
        write(api, "last", "just acknowledged")
        server.kill()
        endpoint.go_on.set()
        server.start()

        ack(api, job, "the lease outlived the server")
        assert texts(api, "puller") == ["the lease outlived the server"]
        assert texts(api, "safe") == ["pushed"]
        assert written(api, "restart it", "dead")["outcome"] == "timeout"
        assert texts(api, "last") == ["just acknowledged"]
        assert endpoint.senders() == ["risky", "safe", "safe"]


STUCK_AGENT = """
import sys, time
from agent_reach import ActionHost

host, name = ActionHost(), sys.argv[1]

@host.action(name, rule={"senders": [name]}, timeout="3s", idempotent=True, retry_after=[0] * 20)
def stuck(message):
    print(message.idempotency_key, flush=True)
    time.sleep(600)

host.run()
"""


def test_an_agent_killed_in_mid_action_leaves_the_message_for_the_next(server):
    name, env = unique(), os.environ | {"REACH_URL": server.url, "REACH_API_KEY": server.key}
    with started("-c", STUCK_AGENT, name, program=[sys.executable], env=env) as agent:
        eventually(lambda: name in server.get("/v1/rules").text, 90)
        write(server, name, "hello")
        key = agent.stdout.readline().strip()
        agent.kill()
    job = pull(server, name)
    assert job["idempotency_key"] == key and job["tries"] > 1
    ack(server, job, "done")
    assert texts(server, name) == ["done"]
