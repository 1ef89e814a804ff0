"""Where the pytest plugin and the code that runs a marked test leave things for each other."""

import pytest

SIZE = "_refdist_ranks"  # The parameter that holds a test's number of ranks.
REPORT = pytest.StashKey[object]()  # The traceback from the rank, in place of the plugin's own.
