"""Laying out a shader's data."""


def round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment
