import json
import re
from concurrent.futures import ThreadPoolExecutor

import httpx
from support.command import Command
from support.mail_server import MailServer, Refuse
from support.stack import Api, unique
from support.waiting import eventually


def test_a_user_is_put_changed_and_imported(reach, tmp_path):
    ada = unique()
    addresses = ["-a", "email=ada@example.com", "-a", "sms=+14155550100"]
    reach("users", "put", ada, *addresses, "--quiet-hours", "22:00-7:00", "--internal")
    assert re.search(r"quiet hours +22:00-07:00", reach("users", "show", ada).out)

    user = reach.json("users", "put", ada, "-a", "sms=", "--quiet-hours", "none", "--no-internal")
    assert user["addresses"] == {"email": "ada@example.com"}
    assert (user["quiet_hours"], user["internal"]) == (None, False)
    assert re.search(r"reachable +yes", reach("users", "reachability", ada).out)

    sheet = tmp_path / "people.csv"
    sheet.write_text(f"User ID;Name;Desk\n{ada};Ada;1\n{ada}2;Bo;2\n")
    imported = reach("users", "import", sheet)
    assert "1 new and 1 known" in imported.out and "desk" in imported.err
    assert [each["name"] for each in reach.json("users", "list", ada)] == ["Ada", "Bo"]
    assert "\nline 2: email: " in reach("users", "import", "-", stdin="id,email\na,b", code=1).err


def test_a_template_is_previewed_sent_and_edited_as_json(reach, server):
    name, address = unique(), f"{unique()}@example.com"
    reach("templates", "put", name, "--subject", "Order {{ id }}", "--body", "{{ n + 1 }} items")
    data = ["--var", "id=007", "--template-data", '{"n": 1}']

    assert "Subject: Order 007\n\n2 items" in reach("templates", "preview", name, *data).out
    assert "id" in reach("templates", "preview", name, code=1).err
    reach("send", "-t", name, *data, "--to", f"email={address}", "--wait", "sent")
    assert server.mail.to(address)[0].subject == "Order 007"

    edited = json.dumps(reach.json("templates", "show", name) | {"category": "orders"})
    assert "revision 2" in reach("templates", "put", name, "-", stdin=edited).out
    assert re.search(rf"{name} +2 +default .*orders", reach("templates", "list", "-n", 0).out)


def test_an_agent_is_given_a_key_narrowed_refused_and_revoked(reach, server):
    name, to = unique(), ["--to", f"email={unique()}@example.com"]
    agent = Command(Api(server.url, reach("keys", "create", name).out.strip()))
    reach("agents", "permit", name, "--no-urgent", "--rate", "10/1m")
    reach("agents", "permit", name, "--channels", "sms,webhook")

    assert "permissions.channels" in agent("send", "Hi", *to, code=1).err
    assert "403 channel_not_permitted" in reach("refusals", "--agent", name).out
    assert re.search(rf"{name} .*urgent=no", reach("agents", "list").out)
    left = reach.json("agents", "permit", name, "--clear", "channels")["permissions"]
    assert (left["channels"], left["rate"]) == (None, {"max": 10, "per": "1m"})

    reach("kill", "agent", name, "--reason", "it is looping")
    assert "kill switch" in agent("send", "Hi", *to, code=1).err
    assert re.search(rf"kill +agent +{name} +reason=it is looping", reach("controls").out)
    reach("revive", "agent", name)
    reach("rollout", "agent", name, "allow_list", "--allow", "*@corp.example")
    assert "rollout" in agent("send", "Hi", *to, code=1).err
    reach("rollout", "agent", name, "everyone")
    agent("send", "Hi", *to)

    [key] = [each for each in reach.json("keys", "list") if each["agent"] == name]
    reach("keys", "revoke", key["key_id"])
    assert "revoked" in agent("list", code=1).err


def test_a_suppression_is_found_and_lifted(reach):
    address = f"{unique()}@example.com"
    send = ["send", "Hi", "--to", f"email={address}"]
    reach("receipt", reach.json(*send, "--wait", "sent")["message_id"], "bounced")

    assert "suppressed" in reach(*send, code=1).err
    assert address in reach("suppressions", "list", address).out
    reach("suppressions", "lift", "email", address)
    reach(*send)


def test_a_provider_is_tested_alone_with_every_type_and_its_replies(launch):
    address = "ada@example.com"

    def reply():
        for count, value in enumerate([False, "Tea", "word", {"word": "w"}], start=4):
            mails = eventually(lambda count=count: spare.to(address)[count - 1 :])
            httpx.post(re.search(r"http://\S+/r/\w+", mails[0].text)[0], json={"value": value})

    with MailServer() as spare, ThreadPoolExecutor() as person:
        server = launch(providers={"spare": spare.settings(weight=0.001)}, limits=None)
        reach, test = Command(server), ["providers", "test", "spare", "--to", address]
        person.submit(reply)
        trials = reach.json(*test, "--timeout", "40s")

        assert [each["verdict"] for each in trials] == ["passed"] * 7
        assert trials[4]["detail"] == "answered: Tea"
        assert list(spare.to(address)[2].files) == ["test.txt"]

        [silent] = reach.json(*test, "--only", "approval", "--timeout", "0.5s", code=1)
        assert server.message(silent["message_id"])["result"] == "canceled"
        spare.script(address, Refuse("554 5.7.1 relay denied", at="DATA"))
        assert re.search("failed .*relay denied", reach(*test, "--only", "notice", code=1).out)

    assert server.mail.mails == []
    assert re.search(r"spare +smtp +email +in use", reach("providers", "list").out)
    request = {"to": {"email": address}, "text": "Hi"}
    assert server.agent().post("/v1/providers/spare/test", json=request).status_code == 403
