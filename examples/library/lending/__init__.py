"""A small lending library with no annotations, for `ci/demo` to work on."""
