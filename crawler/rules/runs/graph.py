"""Distances and PageRank on a graph of tens of millions of edges, at five bytes an edge."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

FAR = 2**30  # the distance of what cannot be reached, and the cost of an edge that may not be taken
DAMPING = 0.85
_EDGES_AT_ONCE = 1_000_000  # bounds the temporary arrays
_TOLERANCE = 1e-7  # of the sum of all ranks' errors in one round
_MOST_ROUNDS = 200


@dataclass(frozen=True, slots=True)
class Graph:
    """Nodes are numbered from 0. The edges of node n are those from `offsets[n]` to `offsets[n + 1]`."""

    offsets: Array
    targets: Array
    flags: Array  # a byte for each edge

    def edges_of(self, nodes: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Sources, targets and flags, in pieces. No node's edges are split."""
        firsts = self.offsets[nodes]
        counts = self.offsets[nodes + 1] - firsts
        ends, start = np.cumsum(counts), 0
        while start < len(nodes):
            done = ends[start] - counts[start]
            stop = max(int(np.searchsorted(ends, done + _EDGES_AT_ONCE, "right")), start + 1)
            part = slice(start, stop)
            shifts = np.repeat(firsts[part] - ends[part] + counts[part], counts[part])
            edges = np.arange(done, ends[stop - 1]) + shifts
            yield np.repeat(nodes[part], counts[part]), self.targets[edges], self.flags[edges]
            start = stop


def distances(graph: Graph, start: Array, costs: Array, limit: int = FAR - 1) -> Array:
    """`start` has each node's distance so far, and -1 where no way may lead. `costs` is indexed by flags."""
    distance = start.astype(np.int64)
    frontier = np.flatnonzero((distance >= 0) & (distance <= limit))
    while len(frontier):
        improved = []
        for sources, targets, flags in graph.edges_of(frontier):
            offered = distance[sources] + costs[flags]
            is_better = (offered < distance[targets]) & (offered <= limit)
            np.minimum.at(distance, targets[is_better], offered[is_better])
            improved.append(np.unique(targets[is_better]))
        frontier = np.unique(np.concatenate(improved))
    return np.where((distance < 0) | (distance > limit), FAR, distance)


def pagerank(graph: Graph, is_page: Array, counts: Array, final: Array) -> Array:
    """Over the edges whose flags `counts`, each taken to the `final` node of its target.

    Several edges between two pages are one, and a page does not vote for itself.
    """
    size, pages = len(is_page), np.flatnonzero(is_page)
    pieces, outgoing = [], np.zeros(size)
    for sources, targets, flags in graph.edges_of(pages):
        targets = final[targets]
        kept = counts[flags] & is_page[targets] & (sources != targets)
        pairs = np.sort(sources[kept] * size + targets[kept])
        sources, targets = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], size)
        voters, votes = np.unique(sources, return_counts=True)
        outgoing[voters] = votes
        pieces.append((voters, votes, targets.astype(np.int32)))
    rank = even = is_page / max(len(pages), 1)
    for _ in range(_MOST_ROUNDS):
        received = even * rank[outgoing == 0].sum()  # a page without links votes for all
        for voters, votes, targets in pieces:
            received += np.bincount(targets, np.repeat(rank[voters] / votes, votes), size)
        rank, before = DAMPING * received + (1 - DAMPING) * even, rank
        if np.abs(rank - before).sum() < _TOLERANCE:
            break
    return np.asarray(rank)
