from playwright.sync_api import expect
from support.browser import PHONE
from support.pages import ask


def test_a_question_is_answered_without_javascript(server, visit):
    message_id, url = ask(server)
    page = visit(url, java_script_enabled=False, **PHONE)

    page.get_by_text("Add a comment").click()
    page.get_by_label("Comment").fill("Not on a Friday")
    page.get_by_role("button", name="Refuse").click()

    expect(page.get_by_text("Refused by Ada")).to_be_visible()
    answer = server.done(message_id)["answer"]
    assert (answer["value"], answer["comment"]) == (False, "Not on a Friday")
