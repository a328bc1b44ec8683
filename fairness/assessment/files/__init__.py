"""Assess a file of predictions that another system made."""
