"""The operator's console: server-rendered pages under /console."""
