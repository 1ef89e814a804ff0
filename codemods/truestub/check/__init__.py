"""`truestub check`: read the stub, probe the runtime, compare, and fix."""
