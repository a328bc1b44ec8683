"""`evenhand plan`: how many rows, of which groups, the limits need before any are collected.

`assumptions` turns stated shares and rates into a population, `simulation` gives the chance of each verdict on new
rows from it or from a pilot, and `sample_size.plan_rows` searches for the rows that give the wanted power.
"""
