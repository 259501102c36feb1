"""The Temporal worker."""
