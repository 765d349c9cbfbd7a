"""The standard learners for reward machines (Toro Icarte and others, JAIR 73, 2022)."""
