"""What the benchmarks share: a database server, measured processes, sites, peers and reports."""
