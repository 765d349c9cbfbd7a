"""Running on a hierarchy that HEXQ has found."""
