from support.stack import unique
from support.talking import action, in_terminal, write, written


def test_route_explains_the_match(reach, server):
    word = unique("refund")
    name = action(server, "ada", rule={"keywords": [word]})
    out = reach("route", f"a {word} please", "--sender", "ada").out
    assert out.startswith(f"{name}: by the rule {name}") and f"has the keyword '{word}'" in out
    assert reach.json("route", word)["action"] == "echo"
    assert name in reach("actions").out


def test_chat_prints_each_reply_in_order_and_no_escapes(server):
    assert in_terminal(server, unique(), "你好\n\nred \x1b[31m\n") == "你好\nred \\x1b[31m\n"


def test_a_dead_letter_is_listed_and_dismissed(reach, server):
    name = action(server, sender := unique(), queue_timeout="1ms")
    write(server, sender, sender)
    dead = written(server, sender, "dead")["message_id"]
    assert dead in reach("inbound", "list", "--state", "dead", "--action", name).out
    reach("inbound", "dismiss", dead)
    assert "queue_timeout" in reach("inbound", "show", dead).out
    assert "it is done" in reach("inbound", "replay", dead, code=1).err


def test_identities_are_linked_merged_exported_and_erased(reach, server):
    old, new = server.user()["user_id"], server.user()["user_id"]
    reach("identities", "link", old, "webhook", sender := unique())
    reach("identities", "merge", old, new)
    assert sender in reach("identities", "export", new).out
    reach("identities", "unlink", new, "webhook", sender)
    assert "link " in reach("identities", "code", new).out
    reach("identities", "erase", new, stdin="n\n", code=1)
    reach("identities", "erase", new, "--yes")
    assert server.get(f"/v1/users/{new}").status_code == 404
