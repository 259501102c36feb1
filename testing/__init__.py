"""A pytest fixture for testing agents that reach people."""
