"""cd examples/testing && python -m pytest"""

from deployer import deploy


def test_an_approval_deploys(reach):
    reach.person("ada").approves()
    reach.person("bo")

    assert deploy("2.4")

    assert "2.4 is live." in reach.wait_for_sent(2)[-1].text


def test_silence_escalates_and_a_refusal_stops_the_deploy(reach):
    reach.person("ada").ignores()
    reach.person("bo").refuses(comment="Not on a Friday")

    assert not deploy("2.4", patience="1s")

    assert [each.user_id for each in reach.sent] == ["ada", "bo"]
