"""Launching, finding and watching servers."""
