"""Agent-Reach: the layer through which AI agents reach people and hear back."""
