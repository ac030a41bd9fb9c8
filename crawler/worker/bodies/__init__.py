"""What a visit does with a body: parse it, render it, or store it as a file."""
