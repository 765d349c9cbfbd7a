"""Who is in the economy: seats, accounts, firms, entry and exit."""
