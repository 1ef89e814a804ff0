"""Run a command under the tracer, and read the files that it leaves."""
