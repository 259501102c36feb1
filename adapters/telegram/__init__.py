"""Telegram: a bot's messages out; its updates in, by polling or by webhook."""
