"""HEXQ: find a hierarchy from experience, and learn on it (Hengst, 2002 and 2004)."""
