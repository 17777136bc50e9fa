"""The text that identifies each row of a table."""

import numpy as np

from ppdt_core.table import Table


def row_ids(table: Table) -> list[str]:
    """Row numbers from 1 if the table has no ID. The parts of an ID are joined with |."""
    if not table.ids:
        return [str(row) for row in range(1, table.rows + 1)]
    parts = [np.array([*each.values, ""], object)[each.codes].tolist() for each in table.ids]
    if len(parts) > 1:  # so that (a|b, c) is not (a, b|c)
        parts = [
            [cell.replace("\\", "\\\\").replace("|", "\\|") for cell in each] for each in parts
        ]
    return ["|".join(cells) for cells in zip(*parts, strict=True)]
