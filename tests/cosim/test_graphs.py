import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from plantloop.graphs import strong_components


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=30))
def test_strong_components_agree_with_scipy_and_come_after_what_they_need(edges):
    needs = {vertex: [b for a, b in edges if a == vertex] for vertex in range(12)}
    matrix = np.array([[b in needs[a] for b in range(12)] for a in range(12)])
    labels = connected_components(matrix, connection="strong")[1]
    groups = strong_components(needs)
    assert sorted(groups) == sorted(np.flatnonzero(labels == n).tolist() for n in set(labels))
    place = {vertex: index for index, group in enumerate(groups) for vertex in group}
    assert all(place[b] <= place[a] for a, b in edges)
