"""The command line: reads options, wires objects, prints."""
