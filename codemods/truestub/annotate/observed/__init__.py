"""Turn what the tracer saw into types of the project."""
