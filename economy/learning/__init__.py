"""What any tabular learner needs, in a market or not."""
