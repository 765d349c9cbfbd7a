"""How outcomes are drawn, episodes are cut short, and play is repeated."""
