"""MiniGrid environments, read from their true state and not through the agent's window."""
