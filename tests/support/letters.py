"""Mail as people and mail servers send it to us."""

from email.message import EmailMessage
from email.policy import SMTP
from email.utils import make_msgid


def letter(text="Hello", *, html=None, files=(), **headers):
    """Headers are named like `in_reply_to`, and `sender` is From. None leaves one out."""
    mail = EmailMessage(SMTP.clone(max_line_length=200))
    usual = {
        "from": headers.pop("sender", "Ann Lee <ann@example.org>"),
        "to": "agent@example.com",
        "subject": "A question",
        "date": "Tue, 03 Nov 2026 10:00:00 +0100",
        "message_id": make_msgid(domain="example.org"),
    }
    for name, value in (usual | headers).items():
        if value is not None:
            mail[name.replace("_", "-").title()] = value
    if text is None:
        mail.set_content(html, subtype="html")
    else:
        mail.set_content(text)
        if html:
            mail.add_alternative(html, subtype="html")
    for name, content in files:
        mail.add_attachment(content, "application", "octet-stream", filename=name)
    return mail.as_bytes()


def bounce(
    returned,
    *,
    action="failed",
    status="5.1.1",
    diagnosis="550 No such user",
    recipient="ann@example.org",
    to="agent@example.com",
    returned_type="message/rfc822",
):
    """A delivery status notification about the raw mail `returned`, which may be None."""
    report = f"""\
Return-Path: <>
From: Mail Delivery System <MAILER-DAEMON@mx.example.org>
To: {to}
Subject: Undelivered Mail Returned to Sender
Message-ID: {make_msgid(domain="mx.example.org")}
Content-Type: multipart/report; report-type=delivery-status; boundary=report

--report

Your message could not be delivered.
--report
Content-Type: message/delivery-status

Reporting-MTA: dns; mx.example.org

Final-Recipient: rfc822; {recipient}
Action: {action}
Status: {status}
Diagnostic-Code: smtp;
 {diagnosis}

"""
    if returned:
        report += f"--report\nContent-Type: {returned_type}\n\n{returned.decode()}\n"
    return f"{report}--report--\n".replace("\r\n", "\n").replace("\n", "\r\n").encode()
