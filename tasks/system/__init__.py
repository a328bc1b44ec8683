"""The machine.

`environment` has the home and settings, `faults` the retries and clear errors, `outputs` and `predictions` write
files, and `progress` tells the user how far a run is.
"""
