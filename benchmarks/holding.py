"""How often a limit of 0.05 holds on new rows, and at what accuracy: ACS income, 30,000 rows to fit, 150,000 new."""

from collections import defaultdict

import numpy as np

from benchmarks import contestants
from benchmarks.data import acs_income
from benchmarks.measuring import gap, print_table

DRAWS, LIMIT = 12, 0.05
SETTINGS = [(constraint, by) for constraint in ("demographic_parity", "equalized_odds") for by in ("sex", "race")]


def main() -> None:
    data = {by: acs_income(by) for by in ("sex", "race")}
    entrants = {"no mitigation": contestants.plain, **contestants.OURS, **contestants.POST_PROCESSORS}
    results = defaultdict(list)
    for draw in range(DRAWS):
        contestants.MEMORY.clear()
        for constraint, by in SETTINGS:
            fit, new = data[by].split(draw, 30_000, 150_000)
            for name, entrant in entrants.items():
                decisions = entrant(fit, new, constraint, LIMIT)
                results[name, constraint, by].append(
                    (gap(constraint, new, decisions) <= LIMIT, (decisions == new.y).mean())
                )
    rows = []
    for name in entrants:
        cells = [np.array(results[name, *setting]) for setting in SETTINGS]
        texts = [f"{cell[:, 0].sum():.0f}/{len(cell)}, {100 * cell[:, 1].mean():.2f}" for cell in cells]
        rows.append([name, *texts, f"{np.concatenate(cells)[:, 0].mean():.1%}"])
    print_table(["held, accuracy %", *(f"{constraint}, {by}" for constraint, by in SETTINGS), "held in all"], rows)
