"""The run folder: its files, and reading them back."""
