"""Turns the names of tests into the arguments that make AndroidJUnitRunner run them."""

import re

# A comma starts another selector only outside brackets, and only if a class's full name follows.
_NEXT_SELECTOR = re.compile(r",(?=\w+(?:\.[\w$]+)+(?:[#,]|$))(?![^\[(]*[\])])")


def split_selectors(selection: str) -> list[str]:
    """Splits `a.B#c[x,y],a.D` into its two selectors."""
    return _NEXT_SELECTOR.split(selection) if "#" in selection else selection.split(",")


def selection_arguments(selection: str, *, with_variants: bool = False) -> dict[str, str]:
    """Returns the runner's arguments. With `with_variants`, `a.B#c` selects every `a.B#c[...]`.

    Before version 1.5 the runner splits `class` at every comma, and later ones still stumble over
    nested or open brackets. So a name that holds any of these is matched by `tests_regex`.
    """
    selectors = split_selectors(selection)
    if not with_variants and not any(re.search(r"[,\[(]", selector) for selector in selectors):
        return {"class": selection}
    classes = dict.fromkeys(selector.partition("#")[0] for selector in selectors)
    endings = {True: r"(\[.*\])?$" if with_variants else "$", False: "#"}
    patterns = (f"^{re.escape(selector)}{endings['#' in selector]}" for selector in selectors)
    return {"class": ",".join(classes), "tests_regex": "|".join(patterns)}
