"""Timeouts and retries of activities.

These retries are for a crashed worker or a database that is down, and never give up. Retries of
a send are the ledger's, and show in a history as timers.
"""

from datetime import timedelta
from typing import TypedDict

from temporalio.common import RetryPolicy


class Retried(TypedDict):
    start_to_close_timeout: timedelta
    retry_policy: RetryPolicy


class Local(Retried):
    local_retry_threshold: timedelta


class Heartbeating(Retried):
    heartbeat_timeout: timedelta


BOOKKEEPING = Local(
    start_to_close_timeout=timedelta(minutes=1),
    retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=10)),
    # Retries wait on a timer. Inside the workflow task they would keep the worker from stopping.
    local_retry_threshold=timedelta(milliseconds=500),
)
SENDING = Heartbeating(
    start_to_close_timeout=timedelta(hours=1),
    heartbeat_timeout=timedelta(seconds=4),
    retry_policy=RetryPolicy(backoff_coefficient=1),
)
