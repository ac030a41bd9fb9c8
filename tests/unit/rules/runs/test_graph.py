"""Distances and PageRank against networkx, on random graphs."""

import random

import networkx
import numpy as np
import pytest

from crawler.rules.runs import graph
from crawler.rules.runs.graph import FAR, Graph, distances, pagerank


@pytest.fixture(params=range(20))
def edges(request, monkeypatch):
    """Source, target and cost. Pieces are small, so that their borders are crossed."""
    monkeypatch.setattr(graph, "_EDGES_AT_ONCE", 5)
    chance = random.Random(request.param)
    return sorted(
        (chance.randrange(40), chance.randrange(40), chance.randrange(3))
        for _ in range(chance.randrange(1, 200))
    )


def packed(edges):
    sources, targets, flags = np.array(edges).T
    return Graph(np.searchsorted(sources, np.arange(41)), targets.astype(np.int32), flags.astype(np.uint8))


def test_distances(edges):
    theirs = networkx.MultiDiGraph()
    theirs.add_nodes_from(range(40))
    theirs.add_weighted_edges_from(edge for edge in edges if edge[2] < 2 and 7 not in edge[:2])
    start = np.full(40, FAR)
    start[[0, 1, 7]] = 0, 0, -1
    found = distances(packed(edges), start, np.array([0, 1, FAR]), limit=3)
    expected = networkx.multi_source_dijkstra_path_length(theirs, {0, 1}, cutoff=3)
    assert {node: distance for node, distance in enumerate(found) if distance < FAR} == expected


def test_pagerank(edges):
    final = np.arange(40)
    final[30:35] = range(5)  # redirects
    theirs = networkx.DiGraph()
    theirs.add_nodes_from(range(30))
    theirs.add_edges_from((a, final[b]) for a, b, flag in edges if flag and a < 30 and a != final[b] < 30)
    found = pagerank(packed(edges), np.arange(40) < 30, np.array([False, True, True]), final)
    expected = networkx.pagerank(theirs, tol=1e-12, max_iter=1000)
    assert [*found] == pytest.approx([expected.get(node, 0) for node in range(40)], abs=1e-6)
