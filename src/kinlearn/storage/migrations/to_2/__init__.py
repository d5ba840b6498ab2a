"""The steps from version 1 of the model file to version 2."""
