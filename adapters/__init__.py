"""Translation to and from providers, with no retries and no SQL."""
