"""One file to a schema change, in order."""
