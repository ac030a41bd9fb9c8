"""A web crawler whose whole interface is a MySQL database."""
