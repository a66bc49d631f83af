"""The diagnostics of `overbank fit`."""
