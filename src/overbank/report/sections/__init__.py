"""One module per part of a study's report, each with `build(results, section)`."""
