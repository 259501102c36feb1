"""The JSON API under /v1. Routes only translate: the rules are in the services."""
