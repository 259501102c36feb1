"""Timeouts and retries of activities.

These retries are for a crashed worker or a database that is down, and never give up. Retries of
a send are the ledger's, and show in a history as timers.
"""

from datetime import timedelta
from typing import TypedDict

from temporalio.common import RetryPolicy


class Local(TypedDict):
    start_to_close_timeout: timedelta
    retry_policy: RetryPolicy


class Heartbeating(Local):
    heartbeat_timeout: timedelta


BOOKKEEPING = Local(
    start_to_close_timeout=timedelta(minutes=1),
    retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=5)),
)
SENDING = Heartbeating(
    start_to_close_timeout=timedelta(hours=1),
    heartbeat_timeout=timedelta(seconds=4),
    retry_policy=RetryPolicy(backoff_coefficient=1),
)
