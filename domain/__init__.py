"""Models and pure rules, with no I/O."""
