"""Feishu and Lark: an app's messages and cards, or a group's custom bot."""

from .adapter import FeishuAdapter

__all__ = ["FeishuAdapter"]
