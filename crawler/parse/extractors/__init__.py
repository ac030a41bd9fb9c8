"""Running users' CSS, XPath, JSONPath and regex expressions, within a time limit."""
