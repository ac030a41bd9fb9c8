"""Taking in what users do through SQL: new URLs, deletions and changes of policy."""
