"""`reach operators` and `reach audit`."""

from support.command import Command
from support.console import PASSWORD, Console
from support.stack import unique


def test_an_operator_is_added_promoted_and_removed(stack):
    reach, name = Command(stack), unique("op")
    assert "no operator" in reach("operators", "password", name, stdin=PASSWORD, code=1).err
    assert "12" in reach("operators", "add", name, stdin="short\n", code=1).err
    reach("operators", "add", name, stdin=f"{PASSWORD}\r\n")
    console = Console.signed_in(stack.url, name, PASSWORD)
    assert f"{name} read-only" in console.read()

    reach("operators", "role", name, "admin")
    assert f"{name} read-only" not in console.read()
    assert {each["name"]: each["role"] for each in reach.json("operators", "list")}[name] == "admin"
    reach("operators", "remove", name)
    assert console.open().url.path == "/console/sign-in"
    assert reach.json("audit")[0]["action"] == "operator.removed"
