"""Request in, Response or Failure out."""
