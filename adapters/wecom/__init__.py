"""WeCom: an app's messages and button cards, or a group's robot."""

from .adapter import WeComAdapter

__all__ = ["WeComAdapter"]
