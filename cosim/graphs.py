"""Ordering things by what they need. Graph libraries take longer to import than a run takes."""

from collections.abc import Hashable, Iterable, Mapping


def strong_components[Vertex: Hashable](
    needs: Mapping[Vertex, Iterable[Vertex]],
) -> list[list[Vertex]]:
    """Group the keys that need each other; each group comes after all that it needs.

    Tarjan's algorithm, in linear time. Needs that are no keys are ignored, and within a group the
    keys keep their order.
    """
    position = {vertex: index for index, vertex in enumerate(needs)}
    low: dict[Vertex, int] = {}
    stack: list[Vertex] = []
    groups = []
    for root in needs:
        if root in low:
            continue
        low[root], path = 0, [(root, 0, iter(needs[root]))]
        stack.append(root)
        while path:
            vertex, depth, rest = path[-1]
            for need in rest:
                if need in low:
                    low[vertex] = min(low[vertex], low[need])
                elif need in position:
                    low[need] = len(stack)
                    path.append((need, len(stack), iter(needs[need])))
                    stack.append(need)
                    break
            else:
                path.pop()
                if low[vertex] == depth:
                    groups.append(sorted(stack[depth:], key=position.__getitem__))
                    low.update(dict.fromkeys(stack[depth:], len(position)))
                    del stack[depth:]
                else:
                    low[path[-1][0]] = min(low[path[-1][0]], low[vertex])
    return groups


def is_cycle[Vertex: Hashable](
    group: list[Vertex], needs: Mapping[Vertex, Iterable[Vertex]]
) -> bool:
    return len(group) > 1 or group[0] in needs[group[0]]


def connected[Vertex: Hashable](
    vertices: Iterable[Vertex], pairs: Iterable[tuple[Vertex, Vertex]]
) -> list[list[Vertex]]:
    """Group the vertices that pairs join, directly or not."""
    neighbours: dict[Vertex, list[Vertex]] = {vertex: [] for vertex in vertices}
    for one, other in pairs:
        neighbours[one].append(other)
        neighbours[other].append(one)
    return strong_components(neighbours)


def reachable[Vertex: Hashable](
    roots: Iterable[Vertex], needs: Mapping[Vertex, Iterable[Vertex]]
) -> set[Vertex]:
    """Return the roots and all that they need, directly or not."""
    found = set(roots)
    pending = list(found)
    while pending:
        fresh = set(needs.get(pending.pop(), ())) - found
        found |= fresh
        pending += fresh
    return found
