"""The typed results, and the keys under which their figures are logged."""
