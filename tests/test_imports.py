"""import-linter checks the imports between layers. This finds cycles within a layer too."""

from graphlib import TopologicalSorter

import grimp


def test_no_imports_go_round_in_a_circle_not_even_for_types():
    graph = grimp.build_graph("webkeep", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules
