"""From a table's columns and names to the numbers that a learner sees."""
