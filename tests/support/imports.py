"""Which module imports which, read from the source. Every import counts, wherever it stands."""

import ast
import graphlib
from importlib.util import resolve_name


def import_graph(folder):
    """Each module of the package in `folder`, with the full names of the modules that it imports.

    The packages that Python loads on the way to a module are left out.
    """
    paths = {_name_of(path, folder): path for path in sorted(folder.rglob("*.py"))}
    graph = {}
    for module, path in paths.items():
        package = module if path.stem == "__init__" else module.rpartition(".")[0]
        graph[module] = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                graph[module] |= {each.name for each in node.names}
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), package)
                names = (f"{source}.{each.name}" for each in node.names)
                graph[module] |= {name if name in paths else source for name in names}
    return graph


def circles(graph):
    """Circles of imports, as `a -> b -> a`. With one import cut from each, none would be left."""
    remaining = {module: sorted(imported) for module, imported in graph.items()}
    found = []
    while True:
        try:
            graphlib.TopologicalSorter(remaining).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            found.append(" -> ".join(circle))
            remaining[circle[0]].remove(circle[1])
        else:
            return found


def _name_of(path, folder):
    parts = path.relative_to(folder.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")
