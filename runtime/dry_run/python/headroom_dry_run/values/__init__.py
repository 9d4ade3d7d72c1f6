"""Gives tensors just enough of their values for a script's control flow to work."""
