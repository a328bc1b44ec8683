"""One summary of a result, rendered for people."""
