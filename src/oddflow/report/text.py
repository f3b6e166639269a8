"""Keeps text from a log as text in a terminal."""


def printable(text: str) -> str:
    r"""Spell out control and invisible characters, so that a terminal cannot obey them.

    >>> print(printable("ssh\x1b[2J"))
    ssh\x1b[2J
    """
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
