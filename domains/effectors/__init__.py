"""Tasks in which several effectors act at once (thesis 6.7.1)."""
