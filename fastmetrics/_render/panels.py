"""A table that is too wide is cut between its columns, rather than wrapped."""


def panels(widths: list[int], width: int, gap: int) -> list[list[int]]:
    """The further columns in sets that fit the width, each beside the first."""
    sets: list[list[int]] = [[]]
    room = free = max(width - widths[0], width // 2)
    for column, needed in enumerate(widths[1:], 1):
        if needed + gap > free and sets[-1]:
            sets.append([])
            free = room
        sets[-1].append(column)
        free -= needed + gap
    return sets
