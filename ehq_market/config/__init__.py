"""What the user asks for: settings, populations, and where to find a domain."""
