"""Network parts that agent families share."""
