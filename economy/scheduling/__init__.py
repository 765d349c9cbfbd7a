"""What the world says to its agents between rounds."""
