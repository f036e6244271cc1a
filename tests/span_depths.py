"""Walks span trees with their depths, so that a test can state a tree's shape."""


def walk_with_depth(roots):
    """Depth first, with roots at depth 0. It never recurses, since some trees are very deep."""
    pending = [(root, 0) for root in roots][::-1]
    while pending:
        span, depth = pending.pop()
        yield span, depth
        pending.extend((child, depth + 1) for child in reversed(span.children))
