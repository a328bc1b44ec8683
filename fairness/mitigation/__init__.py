"""Mitigation methods: one module each, and the table of them in `methods`."""
