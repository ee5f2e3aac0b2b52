"""The benchmarks' output."""


def print_table(rows, digits=3):
    """Print dicts as a markdown table, with a column for each key."""
    rows = list(rows)
    columns = list(dict.fromkeys(key for row in rows for key in row))
    body = ([row.get(column, "") for column in columns] for row in rows)
    for cells in (columns, ["---"] * len(columns), *body):
        print("| " + " | ".join(_text(cell, digits) for cell in cells) + " |", flush=True)


def _text(value, digits):
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{digits}g}"
