"""What commands print: tables, progress, summaries and export formats."""
