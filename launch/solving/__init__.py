"""What `planax solve` reads, prints and writes."""
