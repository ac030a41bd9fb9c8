"""From one URL to the next: following links, giving new URLs a row, and aliases."""
