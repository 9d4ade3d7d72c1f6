"""The side of a dry run that lives in the user's Python. docs/architecture.md has the map."""
