"""From a caller's JSON to the one value that is stored, shown and run."""
