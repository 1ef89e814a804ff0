"""What Python fixes about its special methods."""

# The interpreter raises TypeError for any other result.
ENFORCED = {
    "__bool__": "bool",
    "__bytes__": "bytes",
    "__complex__": "complex",
    "__float__": "float",
    **dict.fromkeys(("__format__", "__repr__", "__str__"), "str"),
    **dict.fromkeys(("__hash__", "__index__", "__int__", "__len__", "__length_hint__"), "int"),
}
# The interpreter discards the result.
PROCEDURES = {
    *("__init__", "__init_subclass__", "__post_init__", "__del__", "__set_name__", "__setstate__"),
    *("__set__", "__setattr__", "__setitem__", "__delete__", "__delattr__", "__delitem__"),
}
EXITS = ("__exit__", "__aexit__")
# Their first argument is a string.
NAMING = ("__getattr__", "__getattribute__", "__setattr__", "__delattr__", "__format__")
