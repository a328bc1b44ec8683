import pandas as pd


def values(table):
    """A table or frame as plain lists, with None for missing."""
    frame = table if isinstance(table, pd.DataFrame) else table.frame
    return {name: [None if pd.isna(cell) else cell for cell in frame[name].tolist()] for name in frame}


def joined(batches):
    return values(pd.concat([batch.frame.astype(object) for batch in batches], ignore_index=True))
