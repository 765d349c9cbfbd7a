"""Exact values, computed from a domain's table. They measure learners, which never see them."""
