"""Reward machines (Toro Icarte, Klassen, Valenzano and McIlraith, JAIR 73, 2022)."""
