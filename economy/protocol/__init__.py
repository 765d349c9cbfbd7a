"""What everyone in the market agrees on: messages, transfers, terms of trade and rules."""
