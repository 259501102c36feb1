"""The HTTP side: API, provider hooks and pages."""
