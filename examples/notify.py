"""Tell someone, and report only what is proven: python examples/notify.py ada@example.com"""

import sys

from agent_reach import Client

with Client() as reach:
    message = reach.notify({"email": sys.argv[1]}, "All 412 tests pass.", subject="Nightly build")
    message = reach.wait(message.message_id, "sent", timeout="30s")
    print(f"{message.status} by {message.channel}")
