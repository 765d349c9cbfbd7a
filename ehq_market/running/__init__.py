"""Set a learner up, drive it, measure it, and decide when it stops."""
