"""How edges are spelled."""

MARKS = ("-->", "---", "<->", "o->", "o-o", "--o")
"""The spellings that a graph stores. Each also has a mirror image."""

_FLIP = str.maketrans("<>", "><")


def mirror(mark: str) -> str:
    """The same edge read from its other end."""
    return mark[::-1].translate(_FLIP)


def canonical(u: int, mark: str, v: int) -> tuple[int, str, int]:
    """The one way in which a graph stores this edge."""
    if not isinstance(mark, str) or (mark not in MARKS and mirror(mark) not in MARKS):
        raise ValueError(f"Unknown edge mark {mark!r}. Use {', '.join(MARKS)} or a mirror image.")
    if mark not in MARKS or (mark == mirror(mark) and u > v):
        return v, mirror(mark), u
    return u, mark, v
