"""DingTalk: an app's robot, or a group's custom robot."""

from .adapter import DingTalkAdapter

__all__ = ["DingTalkAdapter"]
