"""How messages put numbers into words."""


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def show_bytes(size: int | None, short: bool = False) -> str:
    """Always exact, since people compare it with limits. `short` uses the largest whole unit."""
    if size is None:
        return "unbounded"
    if not short:
        return counted(size, "byte")
    for unit, shift in ("GiB", 30), ("MiB", 20), ("KiB", 10):
        if size and size % (1 << shift) == 0:
            return f"{size >> shift:,} {unit}"
    return f"{size:,} B"
