"""Lines for the user, on stderr. Names from files are printed as text, never as markup."""

from rich.console import Console

console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def printable(text: object) -> str:
    """One line, with control characters and undecodable bytes spelled out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))


def error(text: object) -> None:
    console.print(f"error: {printable(text)}", style="red", soft_wrap=True)


def note(text: object) -> None:
    console.print(f"note: {printable(text)}", soft_wrap=True)
