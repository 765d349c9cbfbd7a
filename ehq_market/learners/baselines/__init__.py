"""The central learners that the market is compared with (thesis 2.2 and chapter 3)."""
