"""The public names, as the package itself gives them."""

import inspect
import pkgutil
import re

import fastmetrics as fm
from fastmetrics import raster, sklearn, table
from fastmetrics._results.group_table import Groups

MODULES = {"": fm, "raster.": raster, "table.": table, "sklearn.": sklearn}


def members(kind):
    """The public members that a class has from this package."""
    bases = [base for base in kind.__mro__ if base.__module__.startswith("fastmetrics")]
    names = {name for base in bases for name in vars(base) if not name.startswith("_")}
    return {name: getattr(kind, name) for name in sorted(names)}


def returned_classes(thing):
    """The classes of this package that a function returns, or the members of a class do."""
    for member in members(thing).values() if inspect.isclass(thing) else [thing]:
        annotation = getattr(getattr(member, "fget", member), "__annotations__", {}).get("return")
        yield from map(pkgutil.resolve_name, re.findall(r"fastmetrics\.[\w.]+", repr(annotation)))


EXPORTED = {
    prefix + name: getattr(module, name)
    for prefix, module in MODULES.items()
    for name in module.__all__
    if name != "__version__"
}
RETURNED = [kind for thing in EXPORTED.values() for kind in returned_classes(thing)]
# Groups is imported at first use, so annotations hold only its name.
PUBLIC = EXPORTED | {kind.__name__: kind for kind in [*RETURNED, Groups]}
