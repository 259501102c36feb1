"""The use cases of verified tasks."""
