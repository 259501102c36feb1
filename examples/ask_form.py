"""Ask for a typed form, and wait for it: python examples/ask_form.py ada@example.com"""

import sys
from typing import Literal

from pydantic import BaseModel, Field

from agent_reach import Client


class Refund(BaseModel):
    amount: int = Field(ge=0, le=80, title="Amount in euros")
    method: Literal["card", "voucher"]


with Client() as reach:
    outcome = reach.ask(
        {"email": sys.argv[1]}, "Order 1042 arrived broken. What refund?", expect=Refund, ttl="1h"
    )

if outcome:
    print(f"Refunding {outcome.value.amount} euros by {outcome.value.method}")
else:
    print(f"No refund: {outcome.state}")
