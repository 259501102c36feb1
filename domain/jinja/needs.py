"""Which values of the data a template cannot do without."""

from collections.abc import Iterator
from typing import Any

from jinja2 import meta, nodes

from ..schemas import is_blank

Path = tuple[str | None, ...]
"""Keys into the data, where None stands for each item of a list."""


def needs_of(tree: nodes.Template) -> frozenset[Path]:
    variables = meta.find_undeclared_variables(tree)
    # Jinja also lists a variable that is set only inside an `if`.
    for assignment in tree.find_all(nodes.Assign):
        if isinstance(target := assignment.target, nodes.Name):
            read = {name.name for name in assignment.find_all(nodes.Name) if name.ctx == "load"}
            variables -= {target.name} - read
    scope: dict[str, Path] = {name: (name,) for name in variables}
    return frozenset(_uses(tree, scope, frozenset(), certain=True))


def first_gap(value: Any, path: Path, where: str) -> str | None:
    """The name of the first value along the path that is missing or blank."""
    if is_blank(value):
        return where
    if not path:
        return None
    key, rest = path[0], path[1:]
    if key is not None:
        child = value.get(key) if isinstance(value, dict) else None
        return first_gap(child, rest, f"{where}.{key}")
    items = enumerate(value) if isinstance(value, list) and rest else ()
    return next(filter(None, (first_gap(item, rest, f"{where}.{i}") for i, item in items)), None)


def _path(node: nodes.Node | None, scope: dict[str, Path]) -> Path | None:
    match node:
        case nodes.Name(name=name, ctx="load"):
            return scope.get(name)
        case (
            nodes.Getattr(node=owner, attr=key)
            | nodes.Getitem(node=owner, arg=nodes.Const(value=str(key)))
        ):
            return (*start, key) if (start := _path(owner, scope)) else None
    return None


def _uses(
    node: nodes.Node, scope: dict[str, Path], guarded: frozenset[Path], *, certain: bool
) -> Iterator[Path]:
    """A variable is always needed; a field of one, only where it is certain to be read."""
    if path := _path(node, scope):
        if not any(guard[0] == path[0] for guard in guarded):
            yield path if certain else path[:1]
        return
    children = list(node.iter_child_nodes())
    match node:
        case nodes.Filter(name="default" | "d") | nodes.Test(name="defined" | "undefined"):
            subject = node.node
            while isinstance(subject, nodes.Getattr | nodes.Getitem):
                subject = subject.node
            if isinstance(subject, nodes.Name):
                children.remove(node.node)  # type: ignore[arg-type]
        case nodes.If() | nodes.CondExpr() | nodes.And() | nodes.Or() | nodes.Macro():
            tests = [t for t in node.find_all(nodes.Test) if t.name in ("defined", "undefined")]
            guarded |= {path for test in tests if (path := _path(test.node, scope))}
            certain = False
        case nodes.For(target=target, iter=items):
            yield from _uses(items, scope, guarded, certain=certain)
            children = [child for child in children if child is not items]
            own = {name.name for name in node.find_all(nodes.Name) if name.ctx != "load"}
            source = _path(items, scope)
            scope = {name: path for name, path in scope.items() if name not in own}
            if source and isinstance(target, nodes.Name) and not (node.test or node.else_):
                scope[target.name] = (*source, None)
    for child in children:
        yield from _uses(child, scope, guarded, certain=certain)
