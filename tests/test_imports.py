"""lint-imports forbids circles between siblings. It cannot see one through a package's `__init__`."""

from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_by_any_way_round():
    graph = grimp.build_graph("anynoise", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    TopologicalSorter(imports).prepare()  # Its error lists the circle.
