"""The use cases, shared by the gateway and the activities."""
