"""Twilio: text messages and voice calls."""
