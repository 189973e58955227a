# mypy: allow-untyped-defs
"""A priority queue and linked lists, kept in plain tables, so that planning never has to search every state."""

END = -1  # in place of an item or a next state


def push(queue, item, priority, threshold):
    """Queue an item if its priority is above the threshold. One already there keeps the higher of the two."""
    if priority > max(threshold, queue[item, 0]):
        _set(queue, item, priority)


def _set(queue, item, priority):
    """Row i holds item i's priority, then the highest in its subtree. Its children are rows 2i + 1 and 2i + 2."""
    queue[item, 0] = priority
    while item >= 0:
        queue[item, 1] = queue[item, 0]
        for child in range(2 * item + 1, min(2 * item + 3, len(queue))):
            queue[item, 1] = max(queue[item, 1], queue[child, 1])
        item = (item - 1) // 2


def pop(queue):
    """Take out the item of highest priority, or give END if none is above 0."""
    item, highest = 0, queue[0, 1]
    if highest == 0:
        return END
    while queue[item, 0] < highest:
        item = 2 * item + (1 if queue[2 * item + 1, 1] == highest else 2)
    _set(queue, item, 0.0)
    return item


def relink(first, following, item, old, new):
    """Move an item from list `old` to list `new`; either may be END. List i is first[i], following[first[i]], ..."""
    if old != END and first[old] == item:
        first[old] = following[item]
    elif old != END:
        before = first[old]
        while following[before] != item:
            before = following[before]
        following[before] = following[item]
    if new != END:
        following[item], first[new] = first[new], item
