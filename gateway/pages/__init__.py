"""Everything that a recipient sees. None of it takes an API key."""
