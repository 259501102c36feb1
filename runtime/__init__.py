"""Settings, logging and the Temporal connection."""
