"""What a run can reach, and whether it has seen it all. Only a closing pass imports these, and NumPy."""
