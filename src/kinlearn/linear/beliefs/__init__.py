"""Each task's posterior, in the forms that the sharing rules need."""
