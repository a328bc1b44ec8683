"""Servers on this machine.

`launching` and `processes` start them, `finding` lets other commands join them, `watching` follows their events, and
`temporary` gives one command a Prefect server.
"""
