"""The few words that we add to a message ourselves, in English and Chinese."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Phrases:
    approve: str = "Approve"
    refuse: str = "Refuse"
    answer: str = "Answer"
    options: str = "Options"
    read_all: str = "Read it all"
    unsubscribe: str = "Unsubscribe"
    approved: str = "Approved"
    refused: str = "Refused"
    answered: str = "Answered"
    expired: str = "Expired without an answer"
    withdrawn: str = "Withdrawn"
    by: str = "{result} by {name}"
    digest: str = "{count} updates"


_ENGLISH = Phrases()
_CHINESE = Phrases(
    approve="批准",
    refuse="拒绝",
    answer="回答",
    options="选项",
    read_all="查看全文",
    unsubscribe="退订",
    approved="已批准",
    refused="已拒绝",
    answered="已回答",
    expired="已过期，无人回答",
    withdrawn="已撤回",
    by="{name} {result}",
    digest="{count} 条更新",
)


def phrases_for(locale: str | None) -> Phrases:
    return _CHINESE if locale and locale.lower().startswith("zh") else _ENGLISH
