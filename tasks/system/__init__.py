"""The machine: settings, faults, files and progress."""
