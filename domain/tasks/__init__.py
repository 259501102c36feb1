"""Tasks: work that an agent claims, and that the data must bear out."""
