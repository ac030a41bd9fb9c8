"""The shape of the source. `lint-imports` checks its layers."""

from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[2]


def test_no_files_import_each_other_in_a_ring():
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph("crawler", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len([*TopologicalSorter(imports).static_order()]) == len(imports) > 200


def test_no_folder_holds_more_than_fifteen_modules():
    paths = [path for top in ("crawler", "tests", "benchmarks") for path in (ROOT / top).rglob("[!_]*.py")]
    sizes = Counter(path.parent for path in paths)
    assert {folder: size for folder, size in sizes.items() if size > 15} == {}
