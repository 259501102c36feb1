"""Slack: the Web API or an incoming webhook out; the Events API or Socket Mode in."""
